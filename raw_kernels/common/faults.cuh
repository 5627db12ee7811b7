// How a kernel reports a bad value to the host, which raises the error later (faults.py).
//
// The log lies in host-mapped memory, so the host sees a report without a copy or a wait. Only
// threads that meet a bad value touch it, and they need no atomics.
#pragma once

#include "common/pack.cuh"

namespace cupyops {

// One store writes both fields, so they agree even if several threads report at once.
struct alignas(16) Evidence {
  u64 value;  // an integer, or the bits of a double
  i64 limit;  // what the value was held against; complemented if the value is a negative integer
};

// The entry for one argument of one function. Entry 0 is for no argument: its ticket tells the host
// that another entry has changed.
struct FaultEntry {
  Evidence evidence;
  u64 ticket;  // of the call that last failed here
};

// The host sees this store after the thread's earlier ones. A full fence would also acquire, and
// then every atomic in the kernel would have to wait for a result that nothing uses.
DEVICE void store_release(u64* address, u64 value) {
#if CUPYOPS_PTX >= 70
  asm volatile("st.release.sys.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
#else
  __threadfence_system();
  *address = value;
#endif
}

// Where the bad values of one argument go. With a `site` of 0, they go nowhere.
struct Check {
  FaultEntry* log;
  u64 ticket;  // tells this call from all others, so that its error is raised once
  int site;

  template <class T>
  DEVICE void fail(T value, i64 limit = 0) const {
    if constexpr (kIsFloat<T>) record({bit_cast<u64>(convert<double>(value)), limit});
    else record({u64(value), is_negative(value) ? ~limit : limit});
  }

  DEVICE void record(Evidence evidence) const {
    int entry = site;
#if CUPYOPS_PTX
    asm volatile("" : "+r"(entry));  // or its address is hoisted, and takes the caller's registers
#endif
    if (!entry || log[entry].ticket == ticket) return;
    store(&log[entry].evidence, Pack<Evidence, 1>{evidence});
    store_release(&log[entry].ticket, ticket);
    store_release(&log[0].ticket, 1);
  }
};

}  // namespace cupyops
