"""Loss x penalty x solver: logistic regression, linear SVMs, the gradient descent family and small networks."""
