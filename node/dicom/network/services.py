"""The SOP classes of the services beside storage."""

from pynetdicom import sop_class

VERIFICATION: str = sop_class.Verification  # type: ignore[attr-defined]
COMMITMENT: str = sop_class.StorageCommitmentPushModel  # type: ignore[attr-defined]
COMMITMENT_INSTANCE: str = sop_class.StorageCommitmentPushModelInstance
FIND: str = sop_class.StudyRootQueryRetrieveInformationModelFind  # type: ignore[attr-defined]
MOVE: str = sop_class.StudyRootQueryRetrieveInformationModelMove  # type: ignore[attr-defined]
