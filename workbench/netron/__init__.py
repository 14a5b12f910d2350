"""Show a plan or a profile in Netron, from a loopback server of our own."""
