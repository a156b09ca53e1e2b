template <int Flags>
py::tuple describe_array(const py::array_t<int64_t, Flags>& a) {
  const std::vector<py::ssize_t> strides(a.strides(), a.strides() + a.ndim());
  return py::make_tuple(a, strides, a.size(), a.nbytes(), a.writeable());
}

void bind_arrays(py::module_& m) {
  m.def("buffer_of", [](py::buffer given, bool writable) {
    const py::buffer_info info = given.request(writable);
    if (writable) *static_cast<char*>(info.ptr) = 7;
    return py::make_tuple(info.format, info.itemsize, info.size, info.ndim, info.shape, info.strides, info.readonly);
  });
  m.def("as_memoryview", [](py::object given) { return given.cast<py::memoryview>(); });
  m.def("memory", [] { return py::memoryview::from_memory("abc", 3); });
  m.def("formats", [] { return py::format_descriptor<uint16_t>::format() + py::format_descriptor<long>::format() + py::format_descriptor<std::complex<double>>::format(); });

  m.def("forced", &describe_array<py::array::forcecast>);
  m.def("forced_dense", &describe_array<py::array::c_style | py::array::forcecast>);
  m.def("safe_fortran", &describe_array<py::array::f_style>);
  m.def("array_kind", [](py::array_t<float, py::array::c_style>) { return "float"; });
  m.def("array_kind", [](py::array_t<std::complex<double>>) { return "complex"; });
  m.def("any_array", [](py::array a) { return py::make_tuple(a.dtype(), a.dtype().kind(), a.itemsize(), a.shape(1), a.dtype().is(py::dtype::of<int64_t>())); });
  m.def("increment", [](py::array_t<double> a, int row) {
    auto cells = a.mutable_unchecked<2>();
    for (py::ssize_t i = 0; i < cells.shape(1); ++i) cells(0, i) += a.at(row, i);
    a.mutable_at(0, 0) += *a.data(1);
  });
  m.def("new_arrays", [](py::array_t<float> base) {
    py::array_t<float> counted(2);
    std::fill_n(counted.mutable_data(), 2, 1.5f);
    const py::array_t<float> copied({2, 2}, base.data()), viewed({2}, {8}, base.data(), base);
    return py::make_tuple(counted, copied, viewed, py::array_t<float, py::array::f_style>({2, 2}, base.data()));
  });
}
