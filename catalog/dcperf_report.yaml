# The rows of DCPerf's reports, in their order: its name, then our metric, and its unit where that differs.
# A platform that is not listed has the rows of the nearest one that it extends.
grace:
  Per-Sample Effective Sampling Duration (msecs): sampled_time
  MIPS: instruction_rate
  MuOPPS: op_rate
  IPC: ipc
  INT instruction %: int_share
  SIMD instruction %: simd_share
  FP instruction %: fp_share
  Load instruction %: load_share
  Store instruction %: store_share
  Crypto instruction %: crypto_share
  Branch instruction %: branch_share
  "GFLOPS (any precision, incl SVE)": flops
  SVE GFLOPS (any precision): sve_flops
  Branch MPKI: branch_mpki
  Branch Miss Rate %: branch_miss_rate
  L1 iCache MPKI: l1i_mpki
  L1 iCache Miss Rate %: l1i_miss_rate
  L1 dCache MPKI: l1d_mpki
  L1 dCache Miss Rate %: l1d_miss_rate
  L2 Cache MPKI: l2_mpki
  L2 Cache Code MPKI: l2_code_mpki
  L2 Cache Miss Rate %: l2_miss_rate
  L3 Cache MPKI: l3_mpki
  L3 Cache Miss Rate %: l3_miss_rate
  L1 iTLB MPKI: itlb_mpki
  L1 iTLB Miss Rate %: itlb_miss_rate
  L1 dTLB MPKI: dtlb_mpki
  L1 dTLB Miss Rate %: dtlb_miss_rate
  L2 TLB MPKI: l2_tlb_mpki
  L2 TLB Miss Rate %: l2_tlb_miss_rate
  iTLB Walk MPKI: itlb_walk_mpki
  dTLB Walk MPKI: dtlb_walk_mpki
  TopDown Retiring %: topdown_retiring
  TopDown FrontendBound %: topdown_frontend_bound
  TopDown BackendBound %: topdown_backend_bound
  NVIDIA GRACE FrontendBound %: stall_frontend_pkc in percent
  NVIDIA GRACE BackendBound %: stall_backend_pkc in percent
  NVIDIA GRACE Frontend Backend Boundness %: topdown_stalled
  TopDown bad Speculation %: topdown_bad_speculation
  SCF Local Memory Read Bandwidth (MBps): mem_read_bandwidth in MB/s
  SCF Local Memory Write Bandwidth (MBps): mem_write_bandwidth in MB/s
  SCF Local Memory Read Latency (nsecs): mem_read_latency

milan:
  Avg. MIPS (total): instruction_rate
  Avg. IPC: ipc
  UPI: ops_per_instruction
  Branch Mispred %: branch_miss_rate
  L1 ICache Miss % (w/ prefetches): l1i_miss_rate
  L1 ICache MPKI (w/ prefetches): l1i_mpki
  L1 DCache Miss % (w/ prefetches): l1d_miss_rate
  L1 DCache MPKI (w/ prefetches): l1d_mpki
  L2 Code Miss %: l2_code_miss_rate
  L2 Code MPKI: l2_code_mpki
  L2 Data Miss %: l2_data_miss_rate
  L2 Data MPKI: l2_data_mpki
  LLC Miss %: l3_miss_rate
  LLC MPKI: l3_mpki
  iTLB MPKI: itlb_mpki
  L2 iTLB MPKI: itlb_walk_mpki
  dTLB MPKI: dtlb_mpki
  L2 dTLB MPKI: dtlb_walk_mpki
  Total Memory Read BW (MB/s): mem_read_bandwidth in MB/s
  Total Memory Write BW (MB/s): mem_write_bandwidth in MB/s
  Frontend Stalls: stall_frontend_pkc in percent
  Backend Stalls: stall_backend_pkc in percent
  LLC Avg Load-to-Use Latency (CLKs): l3_miss_latency

genoa:
  Avg. MIPS (total): instruction_rate
  Avg. IPC: ipc
  UPI: ops_per_instruction
  Branch Mispred %: branch_miss_rate
  L1 ICache Miss % (w/ prefetches): l1i_miss_rate
  L1 ICache MPKI (w/ prefetches): l1i_mpki
  L1 DCache Miss % (w/ prefetches): l1d_miss_rate
  L1 DCache MPKI (w/ prefetches): l1d_mpki
  L2 Code Miss %: l2_code_miss_rate
  L2 Code MPKI: l2_code_mpki
  L2 Data Miss %: l2_data_miss_rate
  L2 Data MPKI: l2_data_mpki
  LLC Miss %: l3_miss_rate
  LLC MPKI: l3_mpki
  iTLB MPKI: itlb_mpki
  L2 iTLB MPKI: itlb_walk_mpki
  dTLB MPKI: dtlb_mpki
  L2 dTLB MPKI: dtlb_walk_mpki
  Total Memory Read BW (MB/s): mem_read_bandwidth in MB/s
  Total Memory Write BW (MB/s): mem_write_bandwidth in MB/s
  Zen4 frontend Bound %: topdown_frontend_bound
  Zen4 backend Bound %: topdown_backend_bound

turin:
  Avg. MIPS (total): instruction_rate
  Avg. IPC: ipc
  Ops per Instructions: ops_per_instruction
  Frontend Bound %: topdown_frontend_bound
  Backend Bound %: topdown_backend_bound
  Bad Speculation %: topdown_bad_speculation
  Retiring %: topdown_retiring
  SMT Contention %: topdown_smt_contention
  Branch Retired Mispred PKI: branch_mpki
  Any L1 IC Fills PKI: l1i_mpki
  Any L1 DC Fills PKI: l1d_mpki
  L3 Miss Avg Load-to-Use Latency (ns): mem_read_latency
  L1 iTLB Miss PKI: itlb_mpki
  L2 iTLB Hit PKI: itlb_l2_hit_mpki
  L2 iTLB Miss PKI: itlb_walk_mpki
  L1 dTLB Miss PKI: dtlb_mpki
  L2 dTLB Miss PKI: dtlb_walk_mpki
  All L2 Cache Misses PKI: l2_all_mpki
  DRAM Read BW (MB/s): mem_read_bandwidth in MB/s
  DRAM Write BW (MB/s): mem_write_bandwidth in MB/s
