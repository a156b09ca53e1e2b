// torch's complex.h refers to these under HIP. They are only declared, so without rocThrust any
// real use fails to compile.
#pragma once

namespace thrust {
template <typename T>
struct complex;
template <typename T>
complex<T> polar(const T& magnitude, const T& angle);
}  // namespace thrust
