//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Go's assembler lacks these instructions. The operands are register numbers: n and m are the
// sources, and d is the destination.
#define FMUL_LANE(n, m, lane, d) WORD $(0x4fc09000 | (lane)<<11 | (m)<<16 | (n)<<5 | (d)) // FMUL Vd.2D, Vn.2D, Vm.D[lane]
#define FADDP_SCALAR(n, d)       WORD $(0x7e70d800 | (n)<<5 | (d))                        // FADDP Dd, Vn.2D
#define UABD(n, m, d)            WORD $(0x6e207400 | (m)<<16 | (n)<<5 | (d))              // UABD Vd.16B, Vn.16B, Vm.16B
#define UADDLP(n, d)             WORD $(0x6e202800 | (n)<<5 | (d))                        // UADDLP Vd.8H, Vn.16B
#define UADALP(n, d)             WORD $(0x6e606800 | (n)<<5 | (d))                        // UADALP Vd.4S, Vn.8H

#define CLEAR(v) VEOR v.B16, v.B16, v.B16
#define CLEAR4(a, b, c, d) CLEAR(a); CLEAR(b); CLEAR(c); CLEAR(d)

// SUM_VECTORS sets a to (a + b) + (c + d), lane by lane.
#define SUM_VECTORS(a, b, c, d) VFADD b.D2, a.D2, a.D2; VFADD d.D2, c.D2, c.D2; VFADD c.D2, a.D2, a.D2

// addScaledNEON implements addScaledGo for d a multiple of 8.
#define ADD_PRODUCT(x, w) VFMUL V16.D2, x.D2, x.D2; VFSUB x.D2, V17.D2, x.D2; VFSUB x.D2, w.D2, w.D2
TEXT ·addScaledNEON(SB), NOSPLIT, $0-32
	MOVD  w+0(FP), R0
	MOVD  x+8(FP), R1
	MOVD  d+16(FP), R2
	FMOVD c+24(FP), F16
	VDUP  V16.D[0], V16.D2
	CLEAR(V17)

loop:
	FLDPQ (R1), (F0, F1)
	FLDPQ 32(R1), (F2, F3)
	FLDPQ (R0), (F4, F5)
	FLDPQ 32(R0), (F6, F7)
	ADD_PRODUCT(V0, V4)
	ADD_PRODUCT(V1, V5)
	ADD_PRODUCT(V2, V6)
	ADD_PRODUCT(V3, V7)
	FSTPQ (F4, F5), (R0)
	FSTPQ (F6, F7), 32(R0)
	ADD   $64, R0
	ADD   $64, R1
	SUBS  $8, R2
	BNE   loop
	RET

// approximateScoreNEON computes Σw·x, Σx² and Σw² with fused multiply-adds in an unspecified order.
// d must be a multiple of 8.
#define ADD_PRODUCTS(x, w, sum, xx, ww) VFMLA x.D2, w.D2, sum.D2; VFMLA x.D2, x.D2, xx.D2; VFMLA w.D2, w.D2, ww.D2
TEXT ·approximateScoreNEON(SB), NOSPLIT, $0-48
	MOVD w+0(FP), R0
	MOVD x+8(FP), R1
	MOVD d+16(FP), R2
	CLEAR4(V16, V17, V18, V19)
	CLEAR4(V20, V21, V22, V23)
	CLEAR4(V24, V25, V26, V27)

loop:
	FLDPQ (R1), (F0, F1)
	FLDPQ 32(R1), (F2, F3)
	FLDPQ (R0), (F4, F5)
	FLDPQ 32(R0), (F6, F7)
	ADD_PRODUCTS(V0, V4, V16, V20, V24)
	ADD_PRODUCTS(V1, V5, V17, V21, V25)
	ADD_PRODUCTS(V2, V6, V18, V22, V26)
	ADD_PRODUCTS(V3, V7, V19, V23, V27)
	ADD   $64, R0
	ADD   $64, R1
	SUBS  $8, R2
	BNE   loop

	SUM_VECTORS(V16, V17, V18, V19)
	FADDP_SCALAR(16, 16)
	SUM_VECTORS(V20, V21, V22, V23)
	FADDP_SCALAR(20, 20)
	SUM_VECTORS(V24, V25, V26, V27)
	FADDP_SCALAR(24, 24)
	FMOVD F16, sum+24(FP)
	FMOVD F20, xSquares+32(FP)
	FMOVD F24, wSquares+40(FP)
	RET

// approximateDot4NEON computes the dot products of x with a, b, c and e, and the total of their
// squared weights, with fused multiply-adds. d must be a multiple of 4.
#define ADD_UNIT_PRODUCTS(w, low, high, lowSquares, highSquares) \
	FLDPQ.P 32(w), (F2, F3)             \
	VFMLA   V0.D2, V2.D2, low.D2        \
	VFMLA   V1.D2, V3.D2, high.D2       \
	VFMLA   V2.D2, V2.D2, lowSquares.D2 \
	VFMLA   V3.D2, V3.D2, highSquares.D2
TEXT ·approximateDot4NEON(SB), NOSPLIT, $0-64
	MOVD a+8(FP), R1
	MOVD b+16(FP), R2
	MOVD c+24(FP), R3
	MOVD e+32(FP), R4
	MOVD x+40(FP), R5
	MOVD d+48(FP), R6
	CLEAR4(V16, V17, V18, V19)
	CLEAR4(V20, V21, V22, V23)
	CLEAR4(V24, V25, V26, V27)
	CLEAR4(V28, V29, V30, V31)

loop:
	FLDPQ.P 32(R5), (F0, F1)
	ADD_UNIT_PRODUCTS(R1, V16, V20, V24, V28)
	ADD_UNIT_PRODUCTS(R2, V17, V21, V25, V29)
	ADD_UNIT_PRODUCTS(R3, V18, V22, V26, V30)
	ADD_UNIT_PRODUCTS(R4, V19, V23, V27, V31)
	SUBS    $4, R6
	BNE     loop

	VFADD V20.D2, V16.D2, V16.D2
	FADDP_SCALAR(16, 16)
	VFADD V21.D2, V17.D2, V17.D2
	FADDP_SCALAR(17, 17)
	VFADD V22.D2, V18.D2, V18.D2
	FADDP_SCALAR(18, 18)
	VFADD V23.D2, V19.D2, V19.D2
	FADDP_SCALAR(19, 19)
	MOVD  sums+0(FP), R0
	FSTPD (F16, F17), (R0)
	FSTPD (F18, F19), 16(R0)
	SUM_VECTORS(V24, V25, V26, V27)
	FADDP_SCALAR(24, 24)
	SUM_VECTORS(V28, V29, V30, V31)
	FADDP_SCALAR(28, 28)
	FADDD F24, F28
	FMOVD F28, wSquares+56(FP)
	RET

// scoreBlock4NEON implements scoreBlockGo for 4 units and d >= 2, with 2 rows per vector. R4 to R11
// point into the rows, and each unit has 4 accumulators among V16 to V31.

#define LOAD_ROW_POINTERS(x, offsets) \
	LDP (offsets), (R4, R5)     \
	LDP 16(offsets), (R6, R7)   \
	LDP 32(offsets), (R8, R9)   \
	LDP 48(offsets), (R10, R11) \
	ADD R4<<3, x, R4; ADD R5<<3, x, R5; ADD R6<<3, x, R6; ADD R7<<3, x, R7 \
	ADD R8<<3, x, R8; ADD R9<<3, x, R9; ADD R10<<3, x, R10; ADD R11<<3, x, R11

// TRANSPOSE_PAIR loads from rows a and b, and puts their next two columns in first and second.
#define TRANSPOSE_PAIR(load, size, a, b, first, second) \
	load  size(a), F8; load size(b), F9 \
	VZIP1 V9.D2, V8.D2, first.D2        \
	VZIP2 V9.D2, V8.D2, second.D2

// LOAD_COLUMNS loads one column into V0 to V3 and, if size is 16, the next into V4 to V7.
#define LOAD_COLUMNS(load, size) \
	TRANSPOSE_PAIR(load, size, R4, R5, V0, V4) \
	TRANSPOSE_PAIR(load, size, R6, R7, V1, V5) \
	TRANSPOSE_PAIR(load, size, R8, R9, V2, V6) \
	TRANSPOSE_PAIR(load, size, R10, R11, V3, V7)

// ADD_COLUMN multiplies the four vectors from register number column by one lane of V10, and adds
// the products to the accumulators s0 to s3.
#define ADD_COLUMN(column, lane, s0, s1, s2, s3) \
	FMUL_LANE(column, 10, lane, 12)   \
	FMUL_LANE(column+1, 10, lane, 13) \
	FMUL_LANE(column+2, 10, lane, 14) \
	FMUL_LANE(column+3, 10, lane, 15) \
	VFADD V12.D2, s0.D2, s0.D2        \
	VFADD V13.D2, s1.D2, s1.D2        \
	VFADD V14.D2, s2.D2, s2.D2        \
	VFADD V15.D2, s3.D2, s3.D2

#define ADD_TWO_COLUMNS(w, s0, s1, s2, s3) FMOVQ.P 16(w), F10; ADD_COLUMN(0, 0, s0, s1, s2, s3); ADD_COLUMN(4, 1, s0, s1, s2, s3)
#define ADD_LAST_COLUMN(w, s0, s1, s2, s3) FMOVD (w), F10; ADD_COLUMN(0, 0, s0, s1, s2, s3)

// STORE_SCORES adds the bias of the unit at R2 to s0 to s3, stores the scores at R0, and advances
// both pointers.
#define STORE_SCORES(s0, s1, s2, s3) \
	FMOVD  const_unitBiasOffset(R2), F10        \
	VDUP   V10.D[0], V10.D2                     \
	VFADD  V10.D2, s0.D2, V0.D2                 \
	VFADD  V10.D2, s1.D2, V1.D2                 \
	VFADD  V10.D2, s2.D2, V2.D2                 \
	VFADD  V10.D2, s3.D2, V3.D2                 \
	VST1.P [V0.D2, V1.D2, V2.D2, V3.D2], 64(R0) \
	ADD    $const_unitSize, R2

TEXT ·scoreBlock4NEON(SB), NOSPLIT, $0-40
	MOVD x+8(FP), R0
	MOVD offsets+16(FP), R1
	MOVD units+24(FP), R2
	MOVD d+32(FP), R3
	LOAD_ROW_POINTERS(R0, R1)
	MOVD const_unitWeightsOffset(R2), R12
	MOVD (const_unitWeightsOffset+const_unitSize)(R2), R13
	MOVD (const_unitWeightsOffset+2*const_unitSize)(R2), R14
	MOVD (const_unitWeightsOffset+3*const_unitSize)(R2), R15
	CLEAR4(V16, V17, V18, V19)
	CLEAR4(V20, V21, V22, V23)
	CLEAR4(V24, V25, V26, V27)
	CLEAR4(V28, V29, V30, V31)
	LSR  $1, R3, R1

loop:
	LOAD_COLUMNS(FMOVQ.P, 16)
	ADD_TWO_COLUMNS(R12, V16, V17, V18, V19)
	ADD_TWO_COLUMNS(R13, V20, V21, V22, V23)
	ADD_TWO_COLUMNS(R14, V24, V25, V26, V27)
	ADD_TWO_COLUMNS(R15, V28, V29, V30, V31)
	SUBS $1, R1
	BNE  loop

	TBZ $0, R3, done
	LOAD_COLUMNS(FMOVD, 0)
	ADD_LAST_COLUMN(R12, V16, V17, V18, V19)
	ADD_LAST_COLUMN(R13, V20, V21, V22, V23)
	ADD_LAST_COLUMN(R14, V24, V25, V26, V27)
	ADD_LAST_COLUMN(R15, V28, V29, V30, V31)

done:
	MOVD out+0(FP), R0
	STORE_SCORES(V16, V17, V18, V19)
	STORE_SCORES(V20, V21, V22, V23)
	STORE_SCORES(V24, V25, V26, V27)
	STORE_SCORES(V28, V29, V30, V31)
	RET

// evaluateKernelNEON implements evaluateKernelGo, one block per iteration. Each of V16 to V19 holds
// two partial L1 distances for each of two rows.
#define ADD_DISTANCES(rows, sums) UABD(rows, 4, rows); UADDLP(rows, rows); UADALP(rows, sums)

// APPLY_POLYNOMIAL splits v into 2^e (V3) and f (V2), and evaluates the polynomial in V24 to V26 by
// Horner's method. V22 holds 1, and V23 the mask of the fraction bits.
#define APPLY_POLYNOMIAL(v) \
	VAND  V23.B16, v.B16, V2.B16   \
	VEOR  V2.B16, v.B16, V3.B16    \
	VORR  V22.B16, V2.B16, V2.B16  \
	VFSUB V22.S4, V2.S4, V2.S4     \
	VMOV  V25.B16, V5.B16          \
	VFMLA V26.S4, V2.S4, V5.S4     \
	VMOV  V24.B16, V6.B16          \
	VFMLA V5.S4, V2.S4, V6.S4      \
	VMOV  V22.B16, v.B16           \
	VFMLA V6.S4, V2.S4, v.S4       \
	VFMUL V3.S4, v.S4, v.S4
TEXT ·evaluateKernelNEON(SB), NOSPLIT, $0-56
	MOVD  out+0(FP), R0
	MOVD  n+8(FP), R1
	MOVD  rows+16(FP), R2
	MOVWU gamma+48(FP), R3
	VDUP  R3, V20.S4
	MOVWU maxDistance+52(FP), R3
	VDUP  R3, V21.S4
	MOVD  $const_float32OneBits, R5
	VDUP  R5, V22.S4
	MOVD  $(const_GammaScale-1), R3
	VDUP  R3, V23.S4
	MOVD  polynomial+40(FP), R3
	VLD3R (R3), [V24.S4, V25.S4, V26.S4]

block:
	MOVD query+24(FP), R3
	MOVD stride+32(FP), R4
	CLEAR4(V16, V17, V18, V19)

group:
	VLD1R.P 8(R3), [V4.D2]
	VLD1.P  64(R2), [V0.B16, V1.B16, V2.B16, V3.B16]
	ADD_DISTANCES(0, 16)
	ADD_DISTANCES(1, 17)
	ADD_DISTANCES(2, 18)
	ADD_DISTANCES(3, 19)
	SUBS    $8, R4
	BNE     group

	VADDP  V18.S4, V16.S4, V16.S4
	VADDP  V19.S4, V17.S4, V18.S4
	VUMIN  V21.S4, V16.S4, V16.S4
	VUMIN  V21.S4, V18.S4, V18.S4
	VMOV   V22.B16, V0.B16
	VMOV   V22.B16, V1.B16
	VMLS   V20.S4, V16.S4, V0.S4
	VMLS   V20.S4, V18.S4, V1.S4
	APPLY_POLYNOMIAL(V0)
	APPLY_POLYNOMIAL(V1)
	VST1.P [V0.S4, V1.S4], 32(R0)
	SUBS   $8, R1
	BNE    block
	RET

// addSubScaledNEON implements addSubScaledGo for n a multiple of 8.
#define ADD_SUB_PRODUCT(x, a, b) VFMUL V16.S4, x.S4, x.S4; VFADD x.S4, a.S4, a.S4; VFSUB x.S4, b.S4, b.S4
TEXT ·addSubScaledNEON(SB), NOSPLIT, $0-36
	MOVD  addTo+0(FP), R0
	MOVD  subtractFrom+8(FP), R1
	MOVD  x+16(FP), R2
	MOVD  n+24(FP), R3
	FMOVS c+32(FP), F16
	VDUP  V16.S[0], V16.S4

loop:
	FLDPQ.P 32(R2), (F0, F1)
	FLDPQ   (R0), (F2, F3)
	FLDPQ   (R1), (F4, F5)
	ADD_SUB_PRODUCT(V0, V2, V4)
	ADD_SUB_PRODUCT(V1, V3, V5)
	FSTPQ.P (F2, F3), 32(R0)
	FSTPQ.P (F4, F5), 32(R1)
	SUBS    $8, R3
	BNE     loop
	RET

// sumTermsNEON implements sumTermsGo for n >= 1. It overwrites lanes instead of adding to them.
TEXT ·sumTermsNEON(SB), NOSPLIT, $0-32
	MOVD terms+8(FP), R0
	MOVD n+16(FP), R1
	MOVD x+24(FP), R2
	CLEAR(V16)
	CLEAR(V17)

loop:
	MOVWU Term_Offset(R0), R3
	ADD   R3<<2, R2, R3
	FLDPQ (R0), (F0, F1)
	FLDPQ (R3), (F2, F3)
	VFMUL V2.S4, V0.S4, V0.S4
	VFMUL V3.S4, V1.S4, V1.S4
	VFADD V0.S4, V16.S4, V16.S4
	VFADD V1.S4, V17.S4, V17.S4
	ADD   $Term__size, R0
	SUBS  $1, R1
	BNE   loop

	MOVD  lanes+0(FP), R0
	FSTPQ (F16, F17), (R0)
	RET
