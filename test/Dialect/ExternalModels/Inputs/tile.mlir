module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op0 = transform.structured.match attributes {test.by_5_128} in %root : (!transform.any_op) -> !transform.any_op
    %tiled0:3 = transform.structured.tile_using_for %op0 tile_sizes [5, 128]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %op1 = transform.structured.match attributes {test.by_128} in %root : (!transform.any_op) -> !transform.any_op
    %tiled1:2 = transform.structured.tile_using_for %op1 tile_sizes [128]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %op2 = transform.structured.match attributes {test.by_2} in %root : (!transform.any_op) -> !transform.any_op
    %tiled2:2 = transform.structured.tile_using_for %op2 tile_sizes [2]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %op3 = transform.structured.match attributes {test.by_0_128} in %root : (!transform.any_op) -> !transform.any_op
    %tiled3:2 = transform.structured.tile_using_for %op3 tile_sizes [0, 128]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %consumer = transform.structured.match attributes {test.consumer} in %root : (!transform.any_op) -> !transform.any_op
    %fused:2 = transform.structured.fuse %consumer tile_sizes [3]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
