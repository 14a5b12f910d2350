"""One view of a plan or a profile, for the HTML report and the notebook."""
