// One layer of a Llama-style decoder: 128 tokens, 512 features, 8 query heads of 64 that share 2 key heads, and an MLP of 1,408.
!tokens = !ascend.tensor<[128, 512], bf16>
!wide = !ascend.tensor<[128, 1408], bf16>
!gain = !ascend.tensor<[512], bf16>
!angles = !ascend.tensor<[1, 1, 128, 64], bf16>

// Heads are [batch, heads, tokens, features]. Of the 12 that one product makes, 8 are queries, 2 keys and 2 values.
!all_heads = !ascend.tensor<[1, 12, 128, 64], bf16>
!qk = !ascend.tensor<[1, 10, 128, 64], bf16>
!qk_half = !ascend.tensor<[1, 10, 128, 32], bf16>
!q = !ascend.tensor<[1, 8, 128, 64], bf16>
!kv = !ascend.tensor<[1, 2, 128, 64], bf16>

!w_qkv = !ascend.tensor<[512, 768], bf16>
!w_out = !ascend.tensor<[512, 512], bf16>
!w_up = !ascend.tensor<[512, 1408], bf16>
!w_down = !ascend.tensor<[1408, 512], bf16>

func.func @decoder_layer(
    %x: !tokens, %cos: !angles, %sin: !angles,
    %attention_gain: !gain, %w_qkv: !w_qkv, %w_out: !w_out,
    %mlp_gain: !gain, %w_gate: !w_up, %w_up: !w_up, %w_down: !w_down) -> !tokens {
  // Queries, keys and values.
  %normed = ascend.rms_norm %x weight(%attention_gain : !gain) dim 1 epsilon 1.0e-05 : !tokens
  %qkv = ascend.matmul %normed, %w_qkv : (!tokens, !w_qkv) -> !ascend.tensor<[128, 768], bf16>
  %by_token = ascend.reshape %qkv : !ascend.tensor<[128, 768], bf16> -> !ascend.tensor<[1, 128, 12, 64], bf16>
  %heads = ascend.transpose %by_token perm [0, 2, 1, 3] : !ascend.tensor<[1, 128, 12, 64], bf16> -> !all_heads
  %qk, %v = ascend.split %heads dim 1 : (!all_heads) -> (!qk, !kv)

  // The rotary embedding.
  %low, %high = ascend.split %qk dim 3 : (!qk) -> (!qk_half, !qk_half)
  %minus_high = ascend.neg %high : !qk_half
  %turned = ascend.concat %minus_high, %low dim 3 : (!qk_half, !qk_half) -> !qk
  %all_cos = ascend.broadcast %cos : !angles -> !qk
  %all_sin = ascend.broadcast %sin : !angles -> !qk
  %along = ascend.mul %qk, %all_cos : !qk
  %across = ascend.mul %turned, %all_sin : !qk
  %rotated = ascend.add %along, %across : !qk
  %q, %k = ascend.split %rotated dim 1 : (!qk) -> (!q, !kv)

  // Attention, and its residual.
  %attended = ascend.attention %q, %k, %v scale 0.125 {causal} : (!q, !kv, !kv) -> !q
  %side_by_side = ascend.transpose %attended perm [0, 2, 1, 3] : !q -> !ascend.tensor<[1, 128, 8, 64], bf16>
  %joined = ascend.reshape %side_by_side : !ascend.tensor<[1, 128, 8, 64], bf16> -> !tokens
  %out = ascend.matmul %joined, %w_out : (!tokens, !w_out) -> !tokens
  %h = ascend.add %x, %out : !tokens

  // The gated MLP, and its residual.
  %h_normed = ascend.rms_norm %h weight(%mlp_gain : !gain) dim 1 epsilon 1.0e-05 : !tokens
  %gate = ascend.matmul %h_normed, %w_gate : (!tokens, !w_up) -> !wide
  %up = ascend.matmul %h_normed, %w_up : (!tokens, !w_up) -> !wide
  %sigmoid = ascend.sigmoid %gate : !wide
  %silu = ascend.mul %gate, %sigmoid : !wide
  %gated = ascend.mul %silu, %up : !wide
  %down = ascend.matmul %gated, %w_down : (!wide, !w_down) -> !tokens
  %y = ascend.add %h, %down : !tokens
  func.return %y : !tokens
}
