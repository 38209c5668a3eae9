# AWS Graviton, with the events that APerf counts. Its own cores' metrics come from arm.yaml.
platforms:
  graviton:
    extends: arm
    description: A Graviton of unknown generation.
    match: [{cpu_model: "*Graviton*"}, {pmu_config: "* r11 r11c *"}]
  graviton2:
    extends: graviton
    match: [{cpu_model: "*Graviton2*"}, {instance_type: ["[cmr]6g*.*", t4g.*, x2gd.*, im4gn.*, is4gen.*, g5g.*]}]
    specs: {max_ipc: {value: 5 instruction/cycle, source: "Arm telemetry-solution, num_slots of Neoverse N1"}}
  graviton3:
    extends: graviton
    match: [{cpu_model: "*Graviton3*"}, {instance_type: ["[cmr]7g*.*", hpc7g.*]}]
    specs: {max_ipc: {value: 8 instruction/cycle, source: "Arm telemetry-solution, num_slots of Neoverse V1"}}
  graviton4:
    extends: graviton
    match: [{cpu_model: "*Graviton4*"}, {instance_type: "[cimrx]8g*.*"}]
    specs: {max_ipc: {value: 8 instruction/cycle, source: "Arm telemetry-solution, num_slots of Neoverse V2"}}

metric_sets:
  - platforms: [graviton]
    events:
      branch_misses:    {event: [r10, r22, branch-misses]}
      # It reads zero on instances that are too small to be given this counter.
      l3_misses:        {never_zero: true}
      sparse_code:      {event: r11c}
      exclusive_stores: {event: r6f}
    metrics:
      code_sparsity:
        description: Evictions from the branch predictor's table of code regions, per thousand instructions.
        formula: sparse_code / instructions
        aliases: [code-sparsity]
        <<: &pki {unit: 1/kiloinstruction, better: lower}
      exclusive_store_pki:
        description: Store-exclusive instructions, which are old-style atomics, per thousand instructions.
        formula: exclusive_stores / instructions
        aliases: [strex-spec-pki]
        <<: *pki
      itlb_mpki: {aliases: [inst-tlb-mpki]}

  # APerf's names for what it reports on every chip.
  - platforms: [graviton, amd_zen, intel_xeon]
    metrics:
      ipc:                {aliases: [ipc, IPC]}
      stall_frontend_pkc: {aliases: [stall-frontend-pkc]}
      stall_backend_pkc:  {aliases: [stall-backend-pkc]}
      branch_mpki:        {aliases: [branch-mpki]}
      l1i_mpki:           {aliases: [inst-l1-mpki]}
      l1d_mpki:           {aliases: [data-l1-mpki]}
      l2_mpki:            {aliases: [l2-mpki]}
      l3_mpki:            {aliases: [l3-mpki]}
      dtlb_mpki:          {aliases: [data-tlb-mpki, data-rd-tlb-mpki]}
      itlb_walk_mpki:     {aliases: [inst-tlb-tw-pki, inst-tlb-tw-mpki]}
      dtlb_walk_mpki:     {aliases: [data-tlb-tw-pki, data-rd-tlb-tw-pki]}
