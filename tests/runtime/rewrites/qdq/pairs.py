"""Write quantized test graphs briefly."""

GRID = "0.03125, 128u8"


def pair(result, source, grid=GRID):
    """A Q and a DQ."""
    return f" {result}_q = QuantizeLinear({source}, {grid}) {result} = DequantizeLinear({result}_q, {grid}) "


def around(node, grid=GRID, after=None):
    """A node that reads `a` and writes `r`, between pairs that lead from `x` and to `y`."""
    return pair("a", "x", grid) + node + pair("y", "r", after or grid)
