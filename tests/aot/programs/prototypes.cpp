// Names each function that the glue declares in such a way that it is called as CUDA expects.

#include <cuda.h>

#include <cstdint>
#include <cstdio>
#include <type_traits>

#include "functions.h"

template <class Real, class Ours>
constexpr bool alike() {
  using std::is_pointer_v, std::remove_pointer_t;
  if constexpr (std::is_void_v<Ours>) {
    return true;  // what a handle points to
  } else if constexpr (is_pointer_v<Real> && is_pointer_v<Ours>) {
    return alike<remove_pointer_t<Real>, remove_pointer_t<Ours>>();
  } else {
    return (std::is_integral_v<Real> || std::is_enum_v<Real>) && std::is_integral_v<Ours> &&
           sizeof(Real) == sizeof(Ours);
  }
}

template <class... Real, class... Ours>
constexpr bool agree(CUresult (*)(Real...), int (*)(Ours...)) {
  return (alike<Real, Ours>() && ...);
}

#define SPELL(name) #name  // after the header's macros, which choose a version of each function
#define CHECK(name, ...) \
  if (agree(decltype(&name){}, (int (*)(__VA_ARGS__)) nullptr)) std::puts(SPELL(name));

int main() { PM_CUDA_FUNCTIONS(CHECK) }
