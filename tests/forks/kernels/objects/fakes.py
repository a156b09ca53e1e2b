def inner_negated(x):
    return x.new_empty(x.shape)
