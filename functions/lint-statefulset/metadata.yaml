description: Report what will be refused, can never run, or will hurt later in a StatefulSet.
tags: [validator, statefulset]
license: Apache-2.0
