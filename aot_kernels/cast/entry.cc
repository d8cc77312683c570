#include "common/entry.h"

#include "cast/cast.h"

MS_OPS_ENTRY_POINT(CastToFloat16)
MS_OPS_ENTRY_POINT(CastToBFloat16)
MS_OPS_ENTRY_POINT(CastToFloat32)
MS_OPS_ENTRY_POINT(CastToFloat64)
