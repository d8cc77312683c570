"""Drop-in classes with the constructors and calls of their namesakes in `mindspore.ops`."""
