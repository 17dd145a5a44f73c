/* Marks a plain loop that is compiled a second time for AVX2, and chosen when the program loads. */
#ifndef LAM_CORE_VECTORISED_H
#define LAM_CORE_VECTORISED_H

#include "core/memory.h"

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12 &&          \
    !defined(__SANITIZE_THREAD__) && !LAM_CHECKS_ADDRESSES
#define LAM_VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define LAM_VECTORISED
#endif

#endif
