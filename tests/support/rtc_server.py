"""Serves one NVRTC or hiprtc over pipes: `python rtc_server.py API LIBRARY...`.

Each compiler gets a process of its own. Two versions of NVRTC would share symbols, hiprtc brings
its own C++ library, and a crash should fail one test only.
"""

import ctypes
import pickle
import sys


def serve(api, *libraries):
    library = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in libraries][-1]

    def call(name, *arguments):
        return getattr(library, api + name)(*arguments)

    def fetch(name, program):
        size = ctypes.c_size_t()
        call(f"Get{name}Size", program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value + 1)
        call(f"Get{name}", program, buffer)
        return buffer.raw[: size.value]

    while sys.stdin.buffer.peek(1):
        source, options = pickle.load(sys.stdin.buffer)
        program = ctypes.c_void_p()
        call("CreateProgram", ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
        encoded = (ctypes.c_char_p * len(options))(*[option.encode() for option in options])
        failed = call("CompileProgram", program, len(options), encoded)
        binary = None if failed else fetch({"nvrtc": "CUBIN", "hiprtc": "Code"}[api], program)
        log = fetch("ProgramLog", program).rstrip(b"\0").decode(errors="replace")
        call("DestroyProgram", ctypes.byref(program))
        pickle.dump((binary, log), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve(*sys.argv[1:])
