description: Make a StatefulSet's update strategy safe to switch.
tags: [mutator, statefulset]
license: Apache-2.0
