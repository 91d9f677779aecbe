"""aclnnCat."""
