"""The dialects, with the sizes, element types and interfaces that they are built from."""
