#include "vk/specialise/fold.h"

bool vka__fold(uint32_t opcode, const uint32_t operands[3], uint32_t *result) {
    const uint32_t a = operands[0], b = operands[1];
    switch (opcode) {
    case SpvOpIAdd: *result = a + b; return true;
    case SpvOpISub: *result = a - b; return true;
    case SpvOpIMul: *result = a * b; return true;
    case SpvOpUDiv: *result = b ? a / b : 0; return b != 0;
    case SpvOpUMod: *result = b ? a % b : 0; return b != 0;
    case SpvOpShiftLeftLogical: *result = a << b % 32; return b < 32;
    case SpvOpShiftRightLogical: *result = a >> b % 32; return b < 32;
    case SpvOpLogicalAnd:
    case SpvOpBitwiseAnd: *result = a & b; return true;
    case SpvOpLogicalOr:
    case SpvOpBitwiseOr: *result = a | b; return true;
    case SpvOpBitwiseXor: *result = a ^ b; return true;
    case SpvOpLogicalNot: *result = !a; return true;
    case SpvOpBitcast: *result = a; return true;
    case SpvOpSelect: *result = a ? b : operands[2]; return true;
    case SpvOpLogicalEqual:
    case SpvOpIEqual: *result = a == b; return true;
    case SpvOpLogicalNotEqual:
    case SpvOpINotEqual: *result = a != b; return true;
    case SpvOpUGreaterThan: *result = a > b; return true;
    case SpvOpUGreaterThanEqual: *result = a >= b; return true;
    case SpvOpULessThan: *result = a < b; return true;
    case SpvOpULessThanEqual: *result = a <= b; return true;
    default: return false;
    }
}
