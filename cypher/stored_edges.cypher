// The HAS_A and USES edges that leave these resources.
UNWIND $paths AS path
MATCH (:Resource {path: path})-[e:HAS_A|USES]->(target:Resource)
RETURN collect([type(e), path, target.path])
