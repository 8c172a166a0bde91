"""The kinds of private detail that screening takes out of free text. Each function leaves a space for one."""
