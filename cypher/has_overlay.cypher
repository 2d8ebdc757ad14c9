// Whether a resource has the property that marks the top of an overlay.
RETURN EXISTS { MATCH (a:Anchor) WHERE a.overlay_name IS NOT NULL }
