# Neither changes a result. They let the compiler vectorise loops with a branch or a square root.
# Contraction is off because double-double arithmetic needs each rounding where it is written.
exact = cc.get_supported_arguments('-fno-math-errno', '-fno-trapping-math', '-ffp-contract=off')

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': [
      '-mavx512f', '-mavx512dq', '-mavx512vl', '-mavx512bw', '-mfma',
      '-mprefer-vector-width=512',
    ],
  }
endif

tables = []
foreach name, flags : instruction_sets
  tables += static_library(
    name,
    'simd/table.c',
    c_args: exact + flags + ['-DFM_TABLE=fm_' + name],
    gnu_symbol_visibility: 'hidden',
  )
endforeach
alias_target('simd', tables, static_library('dispatch', 'simd/dispatch.c', build_by_default: false))

# NumPy's headers differ by platform, so a cross file names those of its own.
numpy_headers = meson.get_external_property(
  'numpy-include-dir',
  run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip(),
)

# Cython writes helpers that go unused, and GCC cannot see that a tile is never empty.
generated = ['-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION'] + cc.get_supported_arguments(
  '-Wno-unused-function', '-Wno-maybe-uninitialized',
)

libm = cc.find_library('m', required: false)

directives = [
  'language_level=3', 'boundscheck=False', 'wraparound=False', 'cdivision=True', 'cpow=True',
  'binding=False',
]

# Every .pyx file in these folders is a module, so a new kernel needs no entry here.
fs = import('fs')
list_files = 'import os, sys; print(*sorted(os.listdir(sys.argv[1])))'
common = {
  # include_directories would refuse a virtual environment inside the checkout.
  'c_args': exact + generated + ['-isystem', numpy_headers],
  'cython_args': ['-X', ','.join(directives)],
  'dependencies': libm,
  'install': true,
}
foreach folder : ['tiles', 'families', 'passes', 'linalg']
  destination = 'fastml/_kernels' / folder
  listing = run_command(py, '-c', list_files, meson.current_source_dir() / folder, check: true)
  foreach file : listing.stdout().split()
    name = fs.stem(file)
    if file.endswith('.pyx')
      py.extension_module(
        name,
        [folder / file] + (name == 'isa' ? ['simd/dispatch.c'] : []),
        link_with: name == 'isa' ? tables : [],
        subdir: destination,
        kwargs: common,
      )
    elif file.endswith('.py') or file.endswith('.pyi')
      py.install_sources(folder / file, subdir: destination)
    endif
  endforeach
endforeach

py.install_sources('__init__.py', subdir: 'fastml/_kernels')
py.extension_module('capi', '../capi.pyx', subdir: 'fastml', kwargs: common)
