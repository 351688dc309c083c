"""The networks, their configuration, and the folder that holds a trained one."""
