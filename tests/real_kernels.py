"""Symbols of kernels in cuDNN 9.19 for Hopper."""

HOPPER = (
    "sm90_xmma_fprop_implicit_gemm_f16f16_f16f32_f32_nhwckrsc_nhwc_tilesize128x128x64_warpgroupsize1x1x1_"
    "g1_execute_segment_k_off_kernel__5x_cudnn"
)
AMPERE = (
    "sm80_xmma_fprop_implicit_gemm_indexed_f16f16_f16f32_f32_nhwckrsc_nhwc_tilesize128x32x32_stage4_warps"
    "ize4x1x1_g1_tensor16x8x16_execute_kernel__5x_cudnn"
)
SPLIT_K = (
    "sm80_xmma_fprop_implicit_gemm_indexed_f16f16_f16f32_f32_nhwckrsc_nhwc_tilesize128x32x32_stage4_warps"
    "ize4x1x1_g1_tensor16x8x16_execute_split_k_kernel__5x_cudnn"
)
CUTLASS = (
    "_ZN17cutlass__5x_cudnn6KernelI63cutlass_tensorop_h16816fprop_optimized_128x128_32x4_nhwc_align8EEvNT"
    "_6ParamsE"
)
DIRECT = (
    "_ZN5cudnn3cnn28conv2d_grouped_direct_kernelILb0ELb1ELb0ELb0ELb0ELb0ELi2ELi3Eif6__halfS2_S2_fS2_EEvNS"
    "0_24GroupedDirectFpropParamsEPKT9_PKT11_PT10_T12_SC_PKSC_SE_PKSA_PKT13_21cudnnActivationStruct"
)
TO_NHWC = (
    "_ZN5cudnn19engines_precompiled16nchwToNhwcKernelI6__halfS2_fLb0ELb1EL21cudnnKernelDataType_t0EEEvNS0"
    "_18nchw2nhwc_params_tIT1_EEPKT_PT0_"
)
TO_NCHW = (
    "_ZN5cudnn19engines_precompiled16nhwcToNchwKernelI6__halfS2_fLb1ELb0EL21cudnnKernelDataType_t0EEEvNS0"
    "_18nhwc2nchw_params_tIT1_EEPKT_PT0_"
)
PADDING = (
    "_Z20nhwcAddPaddingKernelI6__halfS0_fLb1EL21cudnnKernelDataType_t0EEviiiiiiiiPKT_PT0_iiiiT1_S7_N5cudn"
    "n15reduced_divisorES9_S9_"
)
REDUCE = (
    "_ZN17cutlass__5x_cudnn6KernelINS_9reduction6kernel12ReduceSplitKINS_11MatrixShapeILi4ELi128EEENS_8ep"
    "ilogue6thread17LinearCombinationIfLi4EffLNS7_9ScaleType4KindE0ELNS_15FloatRoundStyleE2EEENS1_6thread"
    "9ReduceAddIffLi4EEELi4EEEEEvNT_6ParamsE"
)
POOLING = (
    "_ZN5cudnn20pooling_fw_4d_kernelIafNS_16averpooling_funcIfLb0EEEL18cudnnPoolingMode_t1ELb0EEEv17cudnn"
    "TensorStructPKT_S4_PS5_18cudnnPoolingStructT0_SA_iNS_15reduced_divisorESB_"
)
