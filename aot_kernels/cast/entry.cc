#include "common/entry.h"

#include "cast/cast.h"

MS_OPS_ENTRY_POINT(cast, CastToFloat16)
MS_OPS_ENTRY_POINT(cast, CastToBFloat16)
MS_OPS_ENTRY_POINT(cast, CastToFloat32)
MS_OPS_ENTRY_POINT(cast, CastToFloat64)
