#pragma once

#include "lib/cpu/lowering/VectorBuilder.h"
#include "lib/cpu/planning/TileFormat.h"

namespace ridge::cpu {

/// Emits the reads and writes of a thread's scratch memory, and lends out the space above the
/// planned tiles for what a single op needs while it runs.
class Arena {
public:
  /// Gives back, when it ends, all that was borrowed during its life.
  class Borrowing {
  public:
    explicit Borrowing(Arena &arena) : arena(arena), top(arena.top) {}
    Borrowing(const Borrowing &) = delete;
    ~Borrowing() { arena.top = top; }

  private:
    Arena &arena;
    int64_t top;
  };

  Arena(VectorBuilder &code, mlir::Value base, int64_t plannedBytes)
      : code(code), base(base), top(plannedBytes), peak(plannedBytes) {}

  TileBuffer borrow(TileFormat format);
  int64_t getBytes() const { return peak; }
  mlir::Value getBase() const { return base; }

  /// The type that one element has in memory.
  mlir::Type getStoredType(const TileBuffer &buffer);
  /// The pointer to an element, or with an empty index to the first. If the index has vectors, so
  /// has the result.
  mlir::Value getPointer(const TileBuffer &buffer, mlir::ValueRange index = {});

  /// `lanes` adjacent elements from `index` on.
  mlir::Value read(const TileBuffer &buffer, mlir::ValueRange index, int64_t lanes);
  /// Where the lanes of `mask` are off, if it is not null, the bytes stay as they are.
  void write(const TileBuffer &buffer, mlir::ValueRange index, mlir::Value value,
             mlir::Value mask = {});

private:
  VectorBuilder &code;
  mlir::Value base;
  int64_t top, peak;
};

} // namespace ridge::cpu
