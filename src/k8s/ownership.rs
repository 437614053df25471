//! Who owns which field of a live object, from its `managedFields`.
