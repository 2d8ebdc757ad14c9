<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" cpuset="0x00000001,,0x0000007f" allowed_cpuset="0x00000001,,0x0000003f">
    <info name="HostName" value="ada7"/>
    <info name="Architecture" value="x86_64"/>
    <object type="Package" cpuset="0x00000033">
      <object type="NUMANode" cpuset="0x00000033" local_memory="8589934592"/>
      <object type="Core" cpuset="0x00000011"/>
      <object type="Core" cpuset="0x00000022"/>
    </object>
    <object type="NUMANode" cpuset="0x00000001,,0x0000004c" local_memory="4294967296">
      <object type="Socket" cpuset="0x00000001,,0x0000004c">
        <object type="Core" cpuset="0x00000040"/>
        <object type="Core" cpuset="0x00000001,,0x00000004"/>
      </object>
      <object type="PCIDev">
        <object type="OSDev" name="card0"/>
        <object type="OSDev" name="opencl0d0"/>
        <object type="OSDev" name="cuda3"><info name="GPUModel" value="A100"/></object>
      </object>
    </object>
    <object type="NUMANode" subtype="GPUMemory" cpuset="0x00000033" local_memory="4294967296"/>
    <object type="OSDev" name="sda"><info name="Size" value="976562500"/></object>
  </object>
</topology>
