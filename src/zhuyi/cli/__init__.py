"""The command line: parse, call, print. PyTorch is imported only once a command runs."""
