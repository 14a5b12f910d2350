"""ORT's TransposeOptimizer: push each Transpose towards the outputs while that pays, in the hope that it cancels."""
