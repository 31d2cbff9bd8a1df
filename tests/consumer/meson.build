project('consumer', 'c', 'cython')

import('python').find_installation(pure: false).extension_module(
  'consumer', 'consumer.pyx', install: true,
)
