/* Switching between stacks, in a way that AddressSanitizer can follow. */
#ifndef LAM_EMULATOR_CONTEXT_H
#define LAM_EMULATOR_CONTEXT_H

#include <stddef.h>
#include <stdint.h>

#if defined(__SANITIZE_ADDRESS__)
#define LAM_UNDER_ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define LAM_UNDER_ASAN 1
#endif
#endif

#ifdef LAM_UNDER_ASAN
#include <sanitizer/common_interface_defs.h>
#endif

/* The scheduler runs for every lane of every warp operation, and is not what is being tested. */
#ifdef __clang__
#define LAM_UNCHECKED __attribute__((no_sanitize("address", "undefined", "coverage")))
#else
#define LAM_UNCHECKED __attribute__((no_sanitize("address", "undefined")))
#endif

#if defined(__x86_64__) && defined(__ELF__) && !defined(LAM_EMULATOR_UCONTEXT)
#define LAM_OWN_SWITCH 1
#else
#include <ucontext.h>
#endif

typedef struct lam_stack {
#ifdef LAM_OWN_SWITCH
  void *pointer;
#else
  ucontext_t registers;
#endif
  const void *bottom;
  size_t size;
} lam_stack;

#ifdef LAM_OWN_SWITCH

enum { LAM_SAVED_REGISTERS = 6 };

void lam_stack_swap(void **save, void *load) __attribute__((visibility("hidden")));

__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl lam_stack_swap\n"
        ".hidden lam_stack_swap\n"
        ".type lam_stack_swap, @function\n"
        "lam_stack_swap:\n"
        "  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "  mov %rsp, (%rdi)\n"
        "  mov %rsi, %rsp\n"
        "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "  ret\n"
        ".size lam_stack_swap, . - lam_stack_swap\n"
        ".popsection\n");

/* The memory is zeroed. `start` finds a null return address, aligned as after a call. */
static inline void lam_stack_start(lam_stack *stack, void *memory, size_t size,
                                   void (*start)(void)) {
  uintptr_t *top = (uintptr_t *)((uint8_t *)memory + size);
  top[-2] = (uintptr_t)start;
  *stack = (lam_stack){top - 2 - LAM_SAVED_REGISTERS, memory, size};
}

#else

static inline void lam_stack_start(lam_stack *stack, void *memory, size_t size,
                                   void (*start)(void)) {
  getcontext(&stack->registers);
  stack->registers.uc_stack.ss_sp = memory;
  stack->registers.uc_stack.ss_size = size;
  stack->registers.uc_link = NULL;
  makecontext(&stack->registers, start, 0);
  stack->bottom = memory;
  stack->size = size;
}

#endif

/* Every arrival on a stack ends with this. It teaches `host` its bounds, if they are unknown. */
LAM_UNCHECKED static inline void lam_stack_arrive(void *fake_stack, lam_stack *host) {
#ifdef LAM_UNDER_ASAN
  if (host->size == 0)
    __sanitizer_finish_switch_fiber(fake_stack, &host->bottom, &host->size);
  else
    __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
#else
  (void)fake_stack;
  (void)host;
#endif
}

LAM_UNCHECKED static inline void lam_stack_switch(lam_stack *from, lam_stack *to, lam_stack *host) {
  void *fake_stack = NULL;
#ifdef LAM_UNDER_ASAN
  __sanitizer_start_switch_fiber(&fake_stack, to->bottom, to->size);
#endif
#ifdef LAM_OWN_SWITCH
  lam_stack_swap(&from->pointer, to->pointer);
#else
  swapcontext(&from->registers, &to->registers);
#endif
  lam_stack_arrive(fake_stack, host);
}

#endif
