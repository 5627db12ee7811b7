// How a generated entry point hands its arguments to a kernel.
//
// Every number in a plan travels as one 64-bit word and every array as a byte pointer. These
// wrappers turn each into the type of the parameter or field that receives it, so Python never has
// to know how C++ lays out a struct.
#pragma once

#include "common/base.cuh"

namespace cupyops {

// With programmatic dependent launch, a kernel starts as the one before it ends. This waits until
// all that the earlier one wrote is visible, so it comes before any other work.
DEVICE void wait_for_earlier_launch() {
#if CUPYOPS_PTX >= 90
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

template <int N>
struct Words {
  u64 word[N];
};

struct IntegerArgument {
  u64 word;
  template <class T>
  DEVICE operator T() const {
    return T(i64(word));
  }
};

struct RealArgument {
  u64 word;
  template <class T>
  DEVICE operator T() const {
    return T(bit_cast<double>(word));
  }
};

struct PointerArgument {
  char* address;
  template <class T>
  DEVICE operator T*() const {
    return reinterpret_cast<T*>(address);
  }
};

}  // namespace cupyops
