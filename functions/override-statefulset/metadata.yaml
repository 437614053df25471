description: Apply overrides to StatefulSets, with claim templates merged by name.
tags: [mutator, statefulset]
license: Apache-2.0
