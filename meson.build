project(
  'fastml',
  'c', 'cython',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)

install_subdir(
  'src/fastml',
  install_dir: py.get_install_dir(),
  exclude_files: ['capi.pyx'],
  exclude_directories: ['_kernels', '__pycache__'],
)
subdir('src/fastml/_kernels')
