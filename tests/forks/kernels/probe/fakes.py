def aten_square(x):
    return x.new_empty(x.shape)


raw_double = aten_square


def scaled_by_setting(x, **_):
    return x.new_empty(x.shape)


def scaled_by_kind(arg0, **_):
    return arg0.new_empty(arg0.shape)
