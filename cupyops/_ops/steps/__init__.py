"""Steps that the operations of several families share. Nothing here is public."""
