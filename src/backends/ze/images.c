/* The size of each image, since a copy names only the image or a region of its pixels. */
#include "backends/ze/state.h"

/* 0 for the media layouts, whose planes differ in size. */
static uint64_t pixel_size(ze_image_format_layout_t layout)
{
    static const uint8_t sizes[] = {
        [ZE_IMAGE_FORMAT_LAYOUT_8] = 1,          [ZE_IMAGE_FORMAT_LAYOUT_8_8] = 2,
        [ZE_IMAGE_FORMAT_LAYOUT_8_8_8] = 3,      [ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8] = 4,
        [ZE_IMAGE_FORMAT_LAYOUT_16] = 2,         [ZE_IMAGE_FORMAT_LAYOUT_16_16] = 4,
        [ZE_IMAGE_FORMAT_LAYOUT_16_16_16] = 6,   [ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16] = 8,
        [ZE_IMAGE_FORMAT_LAYOUT_32] = 4,         [ZE_IMAGE_FORMAT_LAYOUT_32_32] = 8,
        [ZE_IMAGE_FORMAT_LAYOUT_32_32_32] = 12,  [ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32] = 16,
        [ZE_IMAGE_FORMAT_LAYOUT_10_10_10_2] = 4, [ZE_IMAGE_FORMAT_LAYOUT_11_11_10] = 4,
        [ZE_IMAGE_FORMAT_LAYOUT_5_6_5] = 2,      [ZE_IMAGE_FORMAT_LAYOUT_5_5_5_1] = 2,
        [ZE_IMAGE_FORMAT_LAYOUT_4_4_4_4] = 2,
    };

    return layout < HT_COUNT(sizes) ? sizes[layout] : 0;
}

/* Each type of image ignores the members that it has no use for, so they may hold anything. */
static uint64_t pixel_count(const struct ze_image_desc_t *desc)
{
    switch (desc->type) {
    case ZE_IMAGE_TYPE_1DARRAY:
        return desc->width * desc->arraylevels;
    case ZE_IMAGE_TYPE_2D:
        return desc->width * desc->height;
    case ZE_IMAGE_TYPE_2DARRAY:
        return desc->width * desc->height * desc->arraylevels;
    case ZE_IMAGE_TYPE_3D:
        return desc->width * desc->height * desc->depth;
    default:
        return desc->width;
    }
}

/* The table holds the count of pixels above one byte for their size. */
void ht_ze_image_created(const struct ze_image_desc_t *desc, ze_image_handle_t handle)
{
    ht_table_put(&ht_ze.images, handle, pixel_count(desc) << 8 | pixel_size(desc->format_layout));
}

void ht_ze_image_destroying(ze_image_handle_t handle)
{
    ht_table_put(&ht_ze.images, handle, 0);
}

uint64_t ht_ze_image_size(ze_image_handle_t handle, const struct ze_image_region_t *region)
{
    uint64_t packed = ht_table_get(&ht_ze.images, handle);
    uint64_t pixels =
        region ? (uint64_t)region->width * HT_MAX(region->height, 1) * HT_MAX(region->depth, 1)
               : packed >> 8;

    return pixels * (uint8_t)packed;
}
