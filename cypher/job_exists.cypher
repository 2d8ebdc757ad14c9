// Whether a job has this id.
RETURN EXISTS { (:Job {id: $id}) }
