// The modules that Ridge provides: `triton`, `tl`, `libdevice`, `math` and Python's builtins.
// As an object, a module is a `LibraryName` with one of those short paths.

#pragma once

#include "lib/frontend/evaluator/Object.h"

namespace ridge::frontend {

inline constexpr llvm::StringLiteral kLanguage = "tl";
inline constexpr llvm::StringLiteral kLibdevice = "libdevice";
inline constexpr llvm::StringLiteral kPythonBuiltins = "";
/// Methods are kept as the members of modules that no kernel can name.
inline constexpr llvm::StringLiteral kTensorMethods = "tensor";
inline constexpr llvm::StringLiteral kTypeMethods = "dtype";
inline constexpr llvm::StringLiteral kDescriptorMethods = "descriptor";
inline constexpr llvm::StringLiteral kStringMethods = "str";
inline constexpr llvm::StringLiteral kTupleMethods = "tuple";
inline constexpr llvm::StringLiteral kDictionaryMethods = "dict";
/// The instructions of inline PTX, for devices that are no GPU.
inline constexpr llvm::StringLiteral kPtx = "ptx";

std::optional<Object> findMember(llvm::StringRef module, llvm::StringRef name);
std::vector<std::string> listMembers(llvm::StringRef module);

/// Resolves library names. Never rejects: what cannot be used is an `UnusableObject`.
Object toObject(const Constant &constant);
/// For an object without tensors.
Constant toConstant(const Object &object);

/// An `UnusableObject`. `what` completes "a kernel cannot use 'x': it is ...".
Constant makeUnusable(const llvm::Twine &what);

/// Rejects an `UnusableObject` that the kernel has reached by `name`.
const Object &requireUsable(const Object &object, llvm::StringRef name);

} // namespace ridge::frontend
