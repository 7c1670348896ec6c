// Settings that every program of a sanitized build needs. The environment can override them.

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

/// LLVM's libraries are not instrumented. They would use memory that their own inline allocators,
/// compiled into Ridge, had marked as free.
[[gnu::used]] const char *__asan_default_options() { return "allow_user_poisoning=0"; }

[[gnu::used]] const char *__ubsan_default_options() { return "print_stacktrace=1"; }

/// The child of a fork starts a thread pool of its own.
[[gnu::used]] const char *__tsan_default_options() { return "die_after_fork=0"; }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
