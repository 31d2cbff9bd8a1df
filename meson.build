project(
  'fastml',
  'c', 'cython',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

# The kernels use the vector extensions of GCC and Clang, which MSVC lacks. On Windows, GCC
# misaligns the AVX registers that it spills to the stack, and the code would crash.
cc = meson.get_compiler('c')
if host_machine.system() == 'windows' and cc.get_id() != 'clang'
  error(
    'On Windows, fastml needs Clang, but the compiler found is @0@.'.format(cc.get_id()),
    'Install LLVM, put clang.exe on the PATH, set the environment variable CC to clang,',
    'and try again. See docs/platforms.md.',
  )
endif

py = import('python').find_installation(pure: false)

install_subdir(
  'src/fastml',
  install_dir: py.get_install_dir(),
  exclude_files: ['capi.pyx'],
  exclude_directories: ['_kernels', '__pycache__'],
)
subdir('src/fastml/_kernels')
