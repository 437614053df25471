# Compiled from disk.yaml by stskit. Change that file, and run `stskit compile`.
# format: 1
