"""CANN's aclnnCat, from its checks to the kernels that it queues."""
