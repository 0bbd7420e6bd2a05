//! Throwaway checkouts.
