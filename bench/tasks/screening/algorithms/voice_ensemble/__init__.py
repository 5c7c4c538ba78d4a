"""The recommended method: logistic regression on six families of voice features, with a learnt prior per family."""
