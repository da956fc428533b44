"""A world, the axes in which worlds differ, and the code that puts a process into one."""
