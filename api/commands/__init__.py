"""The subcommands of `xdsl-ascend`, one a file."""
