import torch

from labelsift.models.token_merging import merge_tokens


def random_input(images=3, tokens=20):
    generator = torch.Generator().manual_seed(0)
    values, keys = torch.randn(2, images, tokens, 8, generator=generator)
    sizes = torch.randint(1, 4, (images, tokens), generator=generator).float()
    return values, sizes, keys, torch.rand(images, tokens, generator=generator)


def test_tokens_with_one_key_become_their_mean_by_size():
    tokens = torch.tensor([[[1.0], [10], [4], [20], [100]]])
    sizes = torch.tensor([[2.0, 1, 1, 1, 1]])
    keys = torch.eye(3)[None, [0, 1, 0, 1, 2]]
    attention = torch.tensor([[0.4, 0.2, 0.3, 0.09, 0.01]])
    merged, merged_sizes = merge_tokens(tokens, sizes, keys, attention, 3)
    assert sorted(zip(merged.flatten().tolist(), merged_sizes[0].tolist(), strict=True)) == [
        (2, 3),
        (15, 2),
        (100, 1),
    ]


def test_no_patch_is_lost_or_counted_twice():
    tokens, sizes, keys, attention = random_input()
    merged, merged_sizes = merge_tokens(tokens, sizes, keys, attention, 5)
    torch.testing.assert_close(merged_sizes.sum(1), sizes.sum(1))
    torch.testing.assert_close(merged_sizes[:, None] @ merged, sizes[:, None] @ tokens)


def test_an_image_is_merged_alike_in_any_company():
    given = random_input()
    together, alone = merge_tokens(*given, 5), merge_tokens(*(part[1:2] for part in given), 5)
    torch.testing.assert_close([part[1:2] for part in together], list(alone))


def test_equal_tokens_leave_no_empty_one_with_weight():
    ones = torch.ones(1, 6)
    merged, sizes = merge_tokens(torch.ones(1, 6, 2), ones, torch.ones(1, 6, 2), ones, 3)
    assert merged.isfinite().all()
    assert sizes.log().isfinite().all()
    torch.testing.assert_close(sizes[:, None] @ merged, torch.full((1, 1, 2), 6.0))
