AC_PREREQ([2.69])
AC_INIT([Lamella], [0.1.0], [], [lamella])
AC_CONFIG_SRCDIR([include/lamella/lamella.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: ${CFLAGS="-O3 -g"}
: ${CXXFLAGS="-O2 -g"}
AC_PROG_CC
AC_PROG_CXX
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([], [[
  _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8, "");]])],
  [], [AC_MSG_ERROR([Lamella needs a little-endian, 64-bit machine and a C11 compiler])])
: ${AR_FLAGS=cr}
AC_SUBST([ARFLAGS], [cr])
LT_INIT([disable-static pic-only])
PKG_INSTALLDIR

# Libraries

PKG_CHECK_MODULES([CODEC], [snappy libzstd liblz4 libdeflate libbrotlienc libbrotlidec])
# These serve only the text formats, which are not part of liblamella.
PKG_CHECK_MODULES([ZLIB], [zlib])
AC_LANG_PUSH([C++])
AC_CHECK_HEADERS([simdjson.h fast_float/fast_float.h], [],
  [AC_MSG_ERROR([Lamella needs simdjson 3 or later, and fast_float])], [/* alone */])
AC_LANG_POP([C++])
AC_SUBST([TEXT_LIBS], ["$ZLIB_LIBS -lsimdjson -lstdc++"])
# The command line loads c_glib when it is asked to use it, so only its headers are needed here.
PKG_CHECK_MODULES([THRIFT], [thrift_c_glib gobject-2.0])
THRIFT_CFLAGS=`echo " $THRIFT_CFLAGS" | sed 's| -I/usr/include | |g; s| -I| -isystem |g'`
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test $have_check = yes])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.38], [have_sqlite=yes], [have_sqlite=no])
AM_CONDITIONAL([HAVE_SQLITE], [test $have_sqlite = yes])
AC_SEARCH_LIBS([dlopen], [dl])

# Checks for developers

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
WARNING_FLAGS="-Wall -Wextra"
NVCC_WARNING_FLAGS="-Xcompiler -Wall,-Wextra"
AS_IF([test "$enable_werror" = yes], [
  WARNING_FLAGS="$WARNING_FLAGS -Werror"
  NVCC_WARNING_FLAGS="$NVCC_WARNING_FLAGS -Werror all-warnings -Xcompiler -Werror"])
AC_SUBST([WARNING_FLAGS])
AC_SUBST([NVCC_WARNING_FLAGS])

AC_ARG_ENABLE([sanitizers],
  [AS_HELP_STRING([--enable-sanitizers], [build with AddressSanitizer and UBSan])])
AS_IF([test "$enable_sanitizers" = yes], [
  SANITIZER_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"
  SANITIZER_PRELOAD="`$CC -print-file-name=libasan.so` `$CXX -print-file-name=libstdc++.so`"])
AC_SUBST([SANITIZER_FLAGS])
AC_SUBST([SANITIZER_PRELOAD])

# CUDA

AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [flags for the CUDA compiler @<:@-O3@:>@])
: ${NVCCFLAGS="-O3"}
AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--without-cuda], [build only the CPU back end @<:@the default without nvcc@:>@])],
  [], [with_cuda=check])
AC_ARG_WITH([cuda-arch],
  [AS_HELP_STRING([--with-cuda-arch=LIST],
    [GPU architectures, such as 80,90; the last also as PTX @<:@the common ones@:>@])])
AS_IF([test "$with_cuda" != no], [
  AC_PATH_PROG([NVCC], [nvcc], [], [$PATH:/usr/local/cuda/bin])
  AS_IF([test -n "$NVCC"], [with_cuda=yes],
        [test "$with_cuda" = check], [with_cuda=no],
        [AC_MSG_ERROR([nvcc was not found: set NVCC, or pass --without-cuda])])])
AS_IF([test "$with_cuda" = yes], [
  known_architectures=`$NVCC --list-gpu-code`
  architectures=
  for architecture in `echo "${with_cuda_arch:-75,80,86,89,90,100,120}" | sed 's/sm_//g; s/,/ /g'`; do
    AS_IF([echo "$known_architectures" | grep -qx "sm_$architecture"],
          [architectures="$architectures $architecture"],
          [test -n "$with_cuda_arch"],
          [AC_MSG_ERROR([$NVCC does not know the architecture $architecture])])
  done
  for architecture in $architectures; do
    CUDA_ARCH_FLAGS="$CUDA_ARCH_FLAGS -gencode arch=compute_$architecture,code=sm_$architecture"
  done
  CUDA_ARCH_FLAGS="$CUDA_ARCH_FLAGS -gencode arch=compute_$architecture,code=compute_$architecture"
  # Without this, the kernels of all architectures would be most of the library.
  CUDA_ARCH_FLAGS="$CUDA_ARCH_FLAGS -Xfatbin -compress-all"
  # nvcc says where its libraries are. The stubs must never be found in place of the driver.
  cuda_folders=`$NVCC --dryrun probe.o 2>&1 | sed -n 's/^#\$ LIBRARIES=//p' | tr -d '"' |
    tr ' ' '\n' | grep '^-L' | grep -v '/stubs$' | tr '\n' ' '`
  CUDA_LIBS="$cuda_folders -lcudart_static -lstdc++ -lrt -ldl"
  cuda_summary="yes, for$architectures"], [cuda_summary=no])
AC_SUBST([CUDA_ARCH_FLAGS])
AC_SUBST([CUDA_LIBS])
AM_CONDITIONAL([HAVE_CUDA], [test "$with_cuda" = yes])

# Python

AC_ARG_VAR([PYTHON], [the Python, 3.11 or later, that the extension is built and tested with])
AC_ARG_WITH([python], [AS_HELP_STRING([--without-python], [do not build the Python extension])])
have_python=no
AS_IF([test "$with_python" != no], [
  AC_PATH_PROG([PYTHON], [python3])
  python_headers=`"$PYTHON" -c 'import sys, sysconfig
if sys.version_info >= (3, 11): print(sysconfig.get_path("include"))' 2>/dev/null`
  AS_IF([test -f "$python_headers/Python.h"], [have_python=yes],
        [test "$with_python" = yes], [AC_MSG_ERROR([the headers of Python 3.11 or later were not found])])])
AS_IF([test $have_python = yes], [PYTHON_CFLAGS="-isystem $python_headers"])
AC_SUBST([PYTHON_CFLAGS])
AM_CONDITIONAL([HAVE_PYTHON], [test $have_python = yes])

AC_CONFIG_FILES([Makefile lamella.pc])
AC_OUTPUT
AC_MSG_NOTICE([CUDA: $cuda_summary; Python extension: $have_python; SQLite extension: $have_sqlite; unit tests: $have_check])
