#include <flashinfer/activation.cuh>
#include <flashinfer/page.cuh>
#include <flashinfer/pos_enc.cuh>
