"""Loading, planning and running models. No interface code."""
