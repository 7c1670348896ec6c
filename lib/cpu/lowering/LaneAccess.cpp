#include "lib/cpu/lowering/LaneAccess.h"

#include "lib/cpu/lowering/SeparateLanes.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace ridge::cpu {

/// The registers of AVX2's masked loads, whatever width the kernel is planned for.
static constexpr int64_t kNarrowestRegisterBytes = 16, kWidestRegisterBytes = 32;
/// A masked gather of more lanes is a loop, to save compile time.
static constexpr int64_t kMaxLanesReadInLine = 32;

bool LaneAccess::hasMaskedMoves(const Machine &machine, Type element) {
  return machine.hasAvx512() || (machine.has("avx2") && getElementBytes(element) >= 4);
}

Value readEach(VectorBuilder &code, Type element, int64_t lanes,
               function_ref<Value(int64_t)> locate) {
  Value value = code.splat(code.constant(element, 0), lanes);
  for (int64_t lane : llvm::seq(lanes))
    value = LLVM::InsertElementOp::create(code, value, code.load(locate(lane), element),
                                          code.index(lane));
  return value;
}

/// Returns what gives the pointer of one lane, for as long as the arena's borrowing lasts.
static std::function<Value(Value)> separatePointers(ProgramEmitter &program, Value pointers,
                                                    Type element) {
  VectorBuilder &code = program.code;
  if (getLanes(pointers) == 1)
    return [=, &code](Value lane) { return code.advance(pointers, element, lane); };
  if (auto spread = pointers.getDefiningOp<LLVM::GEPOp>();
      spread && getLanes(spread.getBase()) == 1 && !spread.getDynamicIndices().empty()) {
    return [&code, base = spread.getBase(), unit = spread.getElemType(),
            offsets = SeparateLanes(program, spread.getDynamicIndices().front())](Value lane) {
      return code.advance(base, unit, offsets.get(lane));
    };
  }
  return [&code, addresses = SeparateLanes(program, code.toAddress(pointers))](Value lane) {
    return code.toPointer(addresses.get(lane));
  };
}

Value LaneAccess::readByLane(Value other) const {
  VectorBuilder &code = program.code;
  Arena::Borrowing borrowing(program.arena);
  Type element = getElementTypeOrSelf(other);
  // The lanes that are off read elsewhere, since branches around them could not be predicted.
  Value places = pointers;
  if (!matchPattern(mask, m_One()))
    places = code.toPointer(
        code.select(mask, code.toAddress(pointers), code.toAddress(program.getDummyPointer())));
  auto locate = separatePointers(program, places, element);
  Value all =
      readEach(code, element, lanes, [&](int64_t lane) { return locate(code.index(lane)); });
  return code.select(mask, all, other);
}

/// Reads the active lanes one by one, through the arena.
static Value readActiveLanes(const LaneAccess &access, Value other) {
  VectorBuilder &code = access.program.code;
  Arena &arena = access.program.arena;
  Arena::Borrowing borrowing(arena);
  Type element = getElementTypeOrSelf(other);
  auto locate = separatePointers(access.program, access.pointers, element);
  TileBuffer values = arena.borrow(TileFormat::rowMajor(element, access.lanes));
  arena.write(values, {}, other);
  code.forEachActiveLane(code.splat(access.mask, access.lanes), [&](Value lane) {
    arena.write(values, lane, code.load(locate(lane), element));
  });
  // The place is given back, so `SeparateLanes` must not read it again.
  Value all = arena.read(values, {}, access.lanes);
  return LLVM::FreezeOp::create(code, all);
}

/// Writes the active lanes one by one, and may `combine` each with what it replaces.
static void writeActiveLanes(const LaneAccess &access, Value vector,
                             LaneAccess::Combine combine = nullptr) {
  VectorBuilder &code = access.program.code;
  Arena::Borrowing borrowing(access.program.arena);
  Type element = getElementTypeOrSelf(vector);
  auto locate = separatePointers(access.program, access.pointers, element);
  SeparateLanes values(access.program, vector);
  auto writeAt = [&](Value pointer, Value own) {
    code.store(pointer, combine ? combine(code.load(pointer, element), own) : own);
  };
  auto writeLanes = [&](Value mask) {
    code.forEachActiveLane(code.splat(mask, access.lanes),
                           [&](Value lane) { writeAt(locate(lane), values.get(lane)); });
  };
  // Updates of one element, as by sorted indices, would each wait for the one before.
  auto writeAll = [&] {
    if (!combine)
      return writeLanes(code.boolean(true));
    Value first = locate(code.index(0)), address = code.toAddress(first);
    Value areSame = code.choose(
        code.equal(address, code.toAddress(locate(code.index(access.lanes - 1)))),
        [&] { return code.allLanes(code.equal(code.toAddress(access.pointers), address)); },
        [&] { return code.boolean(false); });
    auto writeTotal = [&] {
      Value total = vector;
      for (int64_t half = access.lanes / 2; half >= 1; half /= 2) {
        Value low = code.slice(total, 0, half);
        total = combine(low, code.slice(total, half, half));
      }
      writeAt(first, total);
    };
    code.when(areSame, writeTotal, [&] { writeLanes(code.boolean(true)); });
  };
  // A scatter's mask is most often on throughout, and the loop over all lanes is the quicker one.
  code.when(getLanes(access.pointers) > 1 ? code.allLanes(access.mask) : code.boolean(false),
            writeAll, [&] { writeLanes(access.mask); });
}

/// Returns the vector after a read.
static Value copyByLane(const LaneAccess &access, Value vector, bool isRead) {
  if (isRead)
    return readActiveLanes(access, vector);
  writeActiveLanes(access, vector);
  return vector;
}

/// One register's part of a mask of AVX2, whose lanes are `wide` as its elements are: LLVM would
/// take the parts of a vector of i1 by packing and unpacking it. LLVM 22 can also take a mask that
/// it finds to be all off for one that is all on, and then reads what it must not. So the part
/// passes through an empty piece of assembly.
static Value toRegisterMask(VectorBuilder &code, Value wide) {
  if (getLanes(wide) * getElementBytes(getElementTypeOrSelf(wide)) >= kNarrowestRegisterBytes)
    wide = LLVM::InlineAsmOp::create(code, wide.getType(), wide, "", "=x,0",
                                     /*has_side_effects=*/false, /*is_align_stack=*/false,
                                     LLVM::TailCallKind::None, nullptr, nullptr)
               .getRes();
  return code.less(wide, 0);
}

/// The masked store of AVX2 takes some processors twenty cycles, so it is left to the registers
/// that are partly on. The number of lanes is a power of two.
static void writeByRegister(const LaneAccess &access, Value value) {
  VectorBuilder &code = access.program.code;
  Type element = getElementTypeOrSelf(value);
  unsigned bytes = getElementBytes(element);
  int64_t lanes = std::min(access.lanes, kWidestRegisterBytes / bytes);
  Value wide = code.resize(access.mask, 8 * bytes);
  for (int64_t first = 0; first < access.lanes; first += lanes) {
    Value pointer = code.advance(access.pointers, element, first);
    Value piece = code.slice(value, first, lanes);
    Value mask = toRegisterMask(code, code.slice(wide, first, lanes));
    auto writeSome = [&] {
      code.when(code.bitNot(code.equal(code.maskBits(mask), 0)),
                [&] { LLVM::MaskedStoreOp::create(code, piece, pointer, mask, /*alignment=*/1); });
    };
    code.when(code.allLanes(mask), [&] { code.store(pointer, piece); }, writeSome);
  }
}

static Value readByRegister(const LaneAccess &access, Value other) {
  VectorBuilder &code = access.program.code;
  Type element = getElementTypeOrSelf(other);
  unsigned bytes = getElementBytes(element);
  // With a stride of three, the lanes are no power of two.
  auto pad = [&](Value vector, Value filler) {
    return code.shuffle(vector, code.splat(filler, access.lanes),
                        llvm::bit_ceil<uint64_t>(access.lanes),
                        [&](int64_t lane) { return std::min(lane, access.lanes); });
  };
  int64_t next = 0;
  auto readPiece = [&](const Values &piece) -> Value {
    int64_t first = std::exchange(next, next + getLanes(piece[0]));
    if (first >= access.lanes)
      return piece[1];
    return LLVM::MaskedLoadOp::create(code, piece[1].getType(),
                                      code.advance(access.pointers, element, first),
                                      toRegisterMask(code, piece[0]), piece[1], /*alignment=*/1);
  };
  Values padded{code.resize(pad(access.mask, code.boolean(false)), 8 * bytes), pad(other, other)};
  return code.slice(code.inPieces(padded, kWidestRegisterBytes / bytes, readPiece), 0,
                    access.lanes);
}

/// AVX2 masks no elements smaller than 32 bits. So the words that are wholly on move as such, and
/// only the lanes that are left one by one. Returns the vector after a read.
static Value copyByWord(const LaneAccess &access, Value vector, bool isRead) {
  VectorBuilder &code = access.program.code;
  int64_t perWord = 4 / getElementBytes(getElementTypeOrSelf(vector));
  if (!access.program.machine.has("avx2") || access.lanes < kNarrowestRegisterBytes / 4 * perWord)
    return copyByLane(access, vector, isRead);
  auto toWords = [&](Value lanes) -> Value {
    return LLVM::BitcastOp::create(code, withLanes(code.getI32Type(), access.lanes / perWord),
                                   lanes);
  };
  Value isWhole = code.equal(toWords(code.resize(access.mask, 32 / perWord)), -1);
  LaneAccess words{access.program, access.pointers, access.lanes / perWord, isWhole}, rest = access;
  rest.mask = code.bitXor(access.mask, code.shuffle(isWhole, isWhole, access.lanes,
                                                    [&](int64_t lane) { return lane / perWord; }));
  if (isRead)
    vector = LLVM::BitcastOp::create(code, vector.getType(), words.read(toWords(vector)));
  else
    words.write(toWords(vector));
  auto copyRest = [&] { return copyByLane(rest, vector, isRead); };
  return code.choose(code.equal(code.maskBits(rest.mask), 0), [&] { return vector; }, copyRest);
}

Value LaneAccess::isOnMappedPage(Value start, int64_t bytes) const {
  // No memory is mapped in smaller pieces.
  constexpr int64_t kPageBytes = 4096;
  VectorBuilder &code = program.code;
  Value isAnyOn = code.bitNot(code.equal(code.maskBits(mask), 0));
  return code.bitAnd(
      isAnyOn, code.atMost(code.bitAnd(code.toAddress(start), kPageBytes - 1), kPageBytes - bytes));
}

Value LaneAccess::read(Value other) const {
  VectorBuilder &code = program.code;
  Type element = getElementTypeOrSelf(other);
  unsigned alignment = getElementBytes(element);
  other = code.splat(other, lanes);
  auto readAll = [&]() -> Value {
    // Unless they are volatile, LLVM joins the halves again.
    if (int64_t first = 0; isInHalves)
      return code.inPieces(other, kWidestRegisterBytes / alignment, [&](const Values &piece) {
        Value pointer =
            code.advance(pointers, element, std::exchange(first, first + getLanes(piece[0])));
        return LLVM::LoadOp::create(code, piece[0].getType(), pointer, alignment,
                                    /*isVolatile=*/true);
      });
    // LLVM moves and merges plain accesses across a volatile one. On x86 the fences cost nothing.
    if (isVolatile)
      LLVM::FenceOp::create(code, LLVM::AtomicOrdering::acq_rel, StringRef());
    Value loaded = LLVM::LoadOp::create(code, other.getType(), pointers, alignment, isVolatile);
    if (isVolatile)
      LLVM::FenceOp::create(code, LLVM::AtomicOrdering::acquire, StringRef());
    return loaded;
  };

  if (getLanes(pointers) > 1) {
    if (!program.machine.hasAvx512() || alignment < 4)
      return lanes <= kMaxLanesReadInLine || matchPattern(mask, m_One())
                 ? readByLane(other)
                 : readActiveLanes(*this, other);
    return LLVM::masked_gather::create(code, other.getType(), pointers, code.splat(mask, lanes),
                                       other, alignment);
  }
  if (getLanes(mask) == 1)
    return code.choose(mask, readAll, [&] { return other; });
  if (program.machine.hasAvx512())
    return LLVM::MaskedLoadOp::create(code, other.getType(), pointers, mask, other, alignment);
  if (hasMaskedMoves(program.machine, element))
    return readByRegister(*this, other);
  Value isReadable = code.bitOr(code.allLanes(mask), isOnMappedPage(pointers, lanes * alignment));
  return code.choose(
      isReadable, [&] { return code.select(mask, readAll(), other); },
      [&] {
        return code.choose(
            code.equal(code.maskBits(mask), 0), [&] { return other; },
            [&] { return copyByWord(*this, other, /*isRead=*/true); });
      });
}

/// If a masked store truncates its lanes and only one is known to be on, LLVM 22 stores that lane
/// whole, over its neighbours. So the mask is made to depend on a pointer's alignment.
static Value keepVariable(const LaneAccess &access, Type element) {
  VectorBuilder &code = access.program.code;
  if (!isa<IntegerType>(element) || element.isInteger(64))
    return access.mask;
  Value base = code.toAddress(access.program.getDummyPointer());
  return code.bitAnd(access.mask, code.equal(code.bitAnd(base, 1), 0));
}

void LaneAccess::write(Value value) const {
  VectorBuilder &code = program.code;
  Type element = getElementTypeOrSelf(value);
  value = code.splat(value, lanes);
  // No instruction takes lanes of 128 bits, which pairs of 64 make.
  if (element.isInteger(128) && getLanes(pointers) == 1) {
    Value halves = LLVM::BitcastOp::create(code, withLanes(code.getI64Type(), 2 * lanes), value);
    Value twice = getLanes(mask) == 1 ? mask : code.interleave(mask, mask);
    return LaneAccess{program, pointers, 2 * lanes, twice}.write(halves);
  }
  auto writeAll = [&] { code.store(pointers, value); };

  // The scatter instruction is no faster than the loop.
  if (getLanes(pointers) > 1)
    writeActiveLanes(*this, value);
  else if (getLanes(mask) == 1)
    code.when(mask, writeAll);
  else if (program.machine.hasAvx512())
    LLVM::MaskedStoreOp::create(code, value, pointers, keepVariable(*this, element),
                                getElementBytes(element));
  else if (hasMaskedMoves(program.machine, element))
    writeByRegister(*this, value);
  else
    code.when(code.allLanes(mask), writeAll, [&] { copyByWord(*this, value, /*isRead=*/false); });
}

void LaneAccess::update(Value value, Combine combine) const {
  value = program.code.splat(value, lanes);
  if (getLanes(pointers) > 1)
    writeActiveLanes(*this, value, combine);
  else
    write(combine(read(program.code.constant(getElementTypeOrSelf(value), 0)), value));
}

void LaneAccess::writeNonTemporally(Value value) const {
  VectorBuilder &code = program.code;
  auto writeLine = [&] {
    LLVM::StoreOp::create(code, code.splat(value, lanes), pointers, kCacheLineBytes,
                          /*isVolatile=*/false, /*isNonTemporal=*/true);
  };
  code.when(code.allLanes(mask), writeLine, [&] { write(value); });
}

} // namespace ridge::cpu
