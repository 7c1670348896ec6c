#include "lib/gpu/lowering/ThreadBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::gpu {

static constexpr StringLiteral kSharedMemoryName = "__ridge_shared";
/// The largest alignment that any buffer asks for.
static constexpr unsigned kSharedMemoryAlignment = 1024;
static constexpr unsigned kWordBits = layout::kWordBytes * CHAR_BIT;

Type getRegisterType(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (isa<PointerType>(element))
    return LLVM::LLVMPointerType::get(type.getContext(), kGlobalSpace);
  if (isFloat8(element))
    return IntegerType::get(type.getContext(), CHAR_BIT);
  return element.isIndex() ? IntegerType::get(type.getContext(), 64) : element;
}

unsigned getBits(Type type) {
  if (auto pointer = dyn_cast<LLVM::LLVMPointerType>(type))
    return pointer.getAddressSpace() == kSharedSpace ? 32 : 64;
  auto vector = dyn_cast<VectorType>(type);
  return (vector ? vector.getNumElements() : 1) * getElementBytes(type) * CHAR_BIT;
}

WordShape::WordShape(unsigned elements, unsigned elementBytes)
    : bits(std::min(elements * elementBytes, std::max(elementBytes, layout::kWordBytes)) *
           CHAR_BIT),
      count(elements * elementBytes * CHAR_BIT / bits) {}

ThreadBuilder::ThreadBuilder(LLVM::LLVMFuncOp function, ThreadBlock block)
    : ImplicitLocOpBuilder(function.getLoc(), function.getContext()), block(block),
      module(function->getParentOfType<ModuleOp>()), function(function) {
  setInsertionPointToEnd(&function.front());
}

OpBuilder ThreadBuilder::atEntry() { return OpBuilder::atBlockBegin(&function.front()); }

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Value ThreadBuilder::constant(TypedAttr value) {
  if (isFloat8(value.getType()))
    value = getIntegerAttr(getI8Type(), cast<FloatAttr>(value).getValue().bitcastToAPInt());
  Value &known = constants[value];
  if (!known) {
    OpBuilder entry = atEntry();
    known =
        LLVM::ConstantOp::create(entry, function.getLoc(), getRegisterType(value.getType()), value);
  }
  return known;
}

Value ThreadBuilder::integer(Type type, int64_t value) {
  return constant(getIntegerAttr(type, APInt(64, value).trunc(type.getIntOrFloatBitWidth())));
}

Value ThreadBuilder::zero(Type type) {
  return type.isIntOrFloat() ? constant(getZeroAttr(type)) : make<LLVM::ZeroOp>(type);
}

static std::optional<int64_t> getKnown(Value value) {
  auto constant = value.getDefiningOp<LLVM::ConstantOp>();
  return constant ? getConstantIntValue(constant.getValue()) : std::nullopt;
}

Value ThreadBuilder::add(Value a, Value b) {
  if (getKnown(a) == 0)
    return b;
  return getKnown(b) == 0 ? a : make<LLVM::AddOp>(a, b);
}

Value ThreadBuilder::subtract(Value a, Value b) {
  return getKnown(b) == 0 ? a : make<LLVM::SubOp>(a, b);
}

Value ThreadBuilder::multiply(Value a, int64_t factor) {
  if (std::optional<int64_t> known = factor == 0 ? 0 : getKnown(a))
    return integer(a.getType(), uint64_t(*known) * factor);
  return factor == 1 ? a : make<LLVM::MulOp>(a, integer(a.getType(), factor));
}

Value ThreadBuilder::mask(Value a, int64_t bits) {
  return make<LLVM::AndOp>(a, integer(a.getType(), bits));
}

Value ThreadBuilder::flip(Value a, int64_t bits) {
  return bits == 0 ? a : make<LLVM::XOrOp>(a, integer(a.getType(), bits));
}

Value ThreadBuilder::signExtend(Value a, Type type) {
  if (std::optional<int64_t> known = getKnown(a))
    return integer(type, *known);
  return a.getType() == type ? a : make<LLVM::SExtOp>(type, a);
}

Value ThreadBuilder::compare(LLVM::ICmpPredicate predicate, Value a, Value b) {
  return make<LLVM::ICmpOp>(predicate, a, b);
}

Value ThreadBuilder::select(Value condition, Value a, Value b) {
  return !condition || a == b ? a : make<LLVM::SelectOp>(condition, a, b);
}

Value ThreadBuilder::both(Value a, Value b) {
  if (!a || !b)
    return a ? a : b;
  return make<LLVM::AndOp>(a, b);
}

Value ThreadBuilder::advance(Value pointer, Value offset, Type element) {
  if (getKnown(offset) == 0)
    return pointer;
  return make<LLVM::GEPOp>(pointer.getType(), element ? getRegisterType(element) : getI8Type(),
                           pointer, ValueRange(offset));
}

//===----------------------------------------------------------------------===//
// The thread's place
//===----------------------------------------------------------------------===//

ThreadBuilder::Threads ThreadBuilder::narrowThreads(int numWarps) {
  Threads all{block, thread, warpLeader};
  block.numWarps = numWarps;
  thread = mask(thread, block.size() - 1);
  warpLeader = warpLeader ? mask(warpLeader, block.size() - 1) : Value();
  return all;
}

void ThreadBuilder::restoreThreads(const Threads &threads) {
  block = threads.block;
  thread = threads.thread;
  warpLeader = threads.warpLeader;
}

Value ThreadBuilder::applyToThread(const BitMatrix &matrix) { return apply(matrix, thread); }

Value ThreadBuilder::applyToWarp(const BitMatrix &matrix) {
  if (!warpLeader && matrix.support() != 0) {
    InsertionGuard guard(*this);
    setInsertionPointAfterValue(thread);
    // ptxas knows the result of this shuffle to be uniform, and computes on it once for the warp.
    warpLeader = shuffle(thread, i32(0), ShuffleKind::Index);
  }
  return apply(matrix, warpLeader);
}

Value ThreadBuilder::apply(const BitMatrix &matrix, Value number) {
  // The entries on one diagonal all move by the same distance, and take one mask and one shift.
  std::map<int, Bits> diagonals;
  for (auto [input, column] : llvm::enumerate(matrix.columns()))
    for (Bits bit : layout::splitBits(column))
      diagonals[std::countr_zero(bit) - int(input)] |= 1U << input;

  Value image;
  for (auto [shift, inputs] : diagonals) {
    Value term = inputs == matrix.size() - 1 ? number : mask(number, inputs);
    if (shift > 0)
      term = make<LLVM::ShlOp>(term, i32(shift));
    else if (shift < 0)
      term = make<LLVM::LShrOp>(term, i32(-shift));
    image = image ? make<LLVM::XOrOp>(image, term) : term;
  }
  return image ? image : i32(0);
}

Value ThreadBuilder::areClear(Bits bits) {
  return bits == 0 ? Value() : compare(LLVM::ICmpPredicate::eq, mask(thread, bits), i32(0));
}

Value ThreadBuilder::getThreadCoordinate(const LinearLayout &layout, ArrayRef<int64_t> shape,
                                         unsigned axis) {
  Bits bits = layout::getAxisBits(shape, axis);
  return applyToThread(
      layout.threads().transform([&](Bits column) { return layout::extractBits(column, bits); }));
}

//===----------------------------------------------------------------------===//
// Words
//===----------------------------------------------------------------------===//

Value ThreadBuilder::bitcast(Value value, Type type) {
  if (value.getType() == type)
    return value;
  Type from = value.getType();
  if (isa<LLVM::LLVMPointerType>(from))
    return make<LLVM::PtrToIntOp>(type, value);
  if (isa<LLVM::LLVMPointerType>(type))
    return make<LLVM::IntToPtrOp>(type, value, nullptr);
  if (from.isInteger(1))
    return make<LLVM::ZExtOp>(type, value);
  if (type.isInteger(1))
    return compare(LLVM::ICmpPredicate::ne, value, zero(from));
  if (auto cast = value.getDefiningOp<LLVM::BitcastOp>())
    return bitcast(cast.getArg(), type);
  return make<LLVM::BitcastOp>(type, value);
}

/// The vector that was taken apart into exactly `elements`, if there is one.
static Value findWhole(ArrayRef<Value> elements) {
  Value whole;
  for (auto [index, element] : llvm::enumerate(elements)) {
    auto part = element.getDefiningOp<LLVM::ExtractElementOp>();
    if (!part || getKnown(part.getPosition()) != index || (whole && whole != part.getVector()) ||
        size_t(part.getVector().getType().getNumElements()) != elements.size())
      return nullptr;
    whole = part.getVector();
  }
  return whole;
}

/// Byte `position` of each of four words. Neighbouring positions share the first step.
static Value transposeBytes(ThreadBuilder &b, ArrayRef<Value> words, unsigned position) {
  unsigned interleaving = position < 2 ? 0x5140 : 0x7362;
  Value low = b.permuteBytes(words[0], words[1], interleaving);
  Value high = b.permuteBytes(words[2], words[3], interleaving);
  return b.permuteBytes(low, high, position % 2 == 0 ? 0x5410 : 0x7632);
}

/// A word's worth of elements that were taken out of words, if `prmt` can gather them; else null.
static Value gatherBytes(ThreadBuilder &b, ArrayRef<Value> elements) {
  SmallVector<Value, 4> words;
  SmallVector<unsigned, 4> positions;
  unsigned selector = 0, bytes = layout::kWordBytes / elements.size();
  for (auto [index, element] : llvm::enumerate(elements)) {
    auto part = element.getDefiningOp<LLVM::ExtractElementOp>();
    if (!part || getBits(part.getVector().getType()) != kWordBits ||
        size_t(part.getVector().getType().getNumElements()) != elements.size())
      return nullptr;
    size_t word = llvm::find(words, part.getVector()) - words.begin();
    if (word == words.size())
      words.push_back(part.getVector());
    positions.push_back(*getKnown(part.getPosition()));
    unsigned first = word * layout::kWordBytes + positions.back() * bytes;
    for (unsigned byte = 0; byte < bytes; ++byte)
      selector |= (first + byte) << (4 * (index * bytes + byte));
  }
  if (words.size() <= 2)
    return b.permuteBytes(words.front(), words.back(), selector);
  bool isColumn = words.size() == layout::kWordBytes && llvm::all_equal(positions);
  return isColumn ? transposeBytes(b, words, positions.front()) : Value();
}

/// Booleans take a byte each.
static Type getStoredType(Type element) {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), CHAR_BIT) : element;
}

Value ThreadBuilder::packWord(ArrayRef<Value> elements) {
  Type element = getStoredType(elements.front().getType());
  Type word = getIntegerType(getBits(element) * elements.size());
  if (elements.size() == 1)
    return bitcast(elements.front(), word);
  if (llvm::all_equal(elements) && elements.front() == zero(elements.front().getType()))
    return zero(word);
  Value vector = findWhole(elements);
  if (!vector)
    vector = gatherBytes(*this, elements);
  if (!vector) {
    vector = make<LLVM::PoisonOp>(VectorType::get(elements.size(), element));
    for (auto [index, value] : llvm::enumerate(elements))
      vector = make<LLVM::InsertElementOp>(vector, bitcast(value, element), i32(index));
  }
  return bitcast(vector, word);
}

Registers ThreadBuilder::pack(ArrayRef<Value> elements) {
  size_t perWord =
      std::clamp<size_t>(kWordBits / getBits(elements[0].getType()), 1, elements.size());
  Registers words;
  for (; !elements.empty(); elements = elements.drop_front(perWord))
    words.push_back(packWord(elements.take_front(perWord)));
  return words;
}

Registers ThreadBuilder::unpack(ArrayRef<Value> words, Type element) {
  Registers elements;
  for (Value word : words) {
    unsigned count = getBits(word.getType()) / getBits(element);
    if (count == 1) {
      elements.push_back(bitcast(word, element));
      continue;
    }
    Value vector = bitcast(word, VectorType::get(count, getStoredType(element)));
    for (unsigned index = 0; index < count; ++index)
      elements.push_back(bitcast(make<LLVM::ExtractElementOp>(vector, i32(index)), element));
  }
  return elements;
}

Registers ThreadBuilder::getFields(Value value) {
  auto type = dyn_cast<LLVM::LLVMStructType>(value.getType());
  if (!type)
    return {value};
  Registers fields;
  for (int64_t index : llvm::seq<int64_t>(type.getBody().size()))
    fields.push_back(make<LLVM::ExtractValueOp>(value, index));
  return fields;
}

Value ThreadBuilder::shuffle(Value value, Value lane, ShuffleKind kind) {
  auto move = [&](Value word) { return shuffleWord(word, lane, kind); };
  Value bits = packWord(value);
  Type type = bits.getType();
  if (getBits(type) < kWordBits) {
    bits = make<LLVM::TruncOp>(type, move(make<LLVM::ZExtOp>(getI32Type(), bits)));
  } else if (getBits(type) == kWordBits) {
    bits = move(bits);
  } else {
    bits = packWord(llvm::map_to_vector(unpack(bits, getI32Type()), move));
  }
  return bitcast(bits, value.getType());
}

//===----------------------------------------------------------------------===//
// The outside world
//===----------------------------------------------------------------------===//

Value ThreadBuilder::call(StringRef name, Type result, ValueRange arguments) {
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    OpBuilder outside(function);
    callee = LLVM::LLVMFuncOp::create(
        outside, function.getLoc(), name,
        LLVM::LLVMFunctionType::get(result, llvm::to_vector(arguments.getTypes())));
  }
  return make<LLVM::CallOp>(callee, arguments).getResult();
}

Value ThreadBuilder::string(StringRef text) {
  std::string name = llvm::formatv("__ridge_text_{0}", llvm::range_size(module.getOps()));
  OpBuilder outside(function);
  auto global = LLVM::GlobalOp::create(
      outside, function.getLoc(), LLVM::LLVMArrayType::get(getI8Type(), text.size() + 1),
      /*isConstant=*/true, LLVM::Linkage::Internal, name, getStringAttr(text.str() + '\0'),
      /*alignment=*/1, kGlobalSpace);
  return make<LLVM::AddrSpaceCastOp>(LLVM::LLVMPointerType::get(context),
                                     make<LLVM::AddressOfOp>(global));
}

Value ThreadBuilder::sharedMemory() {
  auto global = module.lookupSymbol<LLVM::GlobalOp>(kSharedMemoryName);
  if (!global) {
    OpBuilder outside(function);
    global =
        LLVM::GlobalOp::create(outside, function.getLoc(), LLVM::LLVMArrayType::get(getI8Type(), 0),
                               /*isConstant=*/false, LLVM::Linkage::External, kSharedMemoryName,
                               Attribute(), kSharedMemoryAlignment, kSharedSpace);
  }
  return make<LLVM::AddressOfOp>(global);
}

Value ThreadBuilder::allocateLocal(Type type) {
  Value one = i32(1);
  InsertionGuard guard(*this);
  setInsertionPointAfterValue(one);
  return make<LLVM::AllocaOp>(LLVM::LLVMPointerType::get(context), type, one, sizeof(int64_t));
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

Block *ThreadBuilder::appendBlock(TypeRange arguments) {
  InsertionGuard guard(*this);
  return createBlock(&function.getBody(), std::next(getInsertionBlock()->getIterator()), arguments,
                     SmallVector<Location>(arguments.size(), getLoc()));
}

Registers ThreadBuilder::when(Value condition, ValueRange otherwise,
                              function_ref<Registers()> body) {
  if (!condition)
    return body();
  Block *after = appendBlock(otherwise.getTypes()), *taken = appendBlock();
  make<LLVM::CondBrOp>(condition, taken, ValueRange(), after, otherwise);
  setInsertionPointToEnd(taken);
  Registers results = body();
  make<LLVM::BrOp>(results, after);
  setInsertionPointToEnd(after);
  return Registers(after->getArguments());
}

void ThreadBuilder::when(Value condition, function_ref<void()> body) {
  when(condition, {}, [&] {
    body();
    return Registers();
  });
}

} // namespace ridge::gpu
